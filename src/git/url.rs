//! Hides the credentials in remotes' URLs.

/// Hides the user and password of every URL in a text.
pub fn redact(text: &str) -> String {
    let mut parts = text.split("://");
    let mut redacted = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let url = part.split(char::is_whitespace).next().unwrap_or_default();
        // A password typed without escapes may hold a slash; a path does not follow a colon.
        let authority = url.split('/').next().unwrap_or_default();
        let has_password =
            authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let end_of_credentials = if has_password { url.rfind('@') } else { authority.rfind('@') };
        match end_of_credentials {
            Some(at) => redacted.extend(["://***", &part[at..]]),
            None => redacted.extend(["://", part]),
        }
    }
    redacted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_and_nothing_else_is() {
        let cases = [
            ("https://ana:secret@host/r.git", "https://***@host/r.git"),
            ("https://token@host:8080/r.git", "https://***@host:8080/r.git"),
            ("https://ana:se/cret@host/r.git", "https://***@host/r.git"),
            ("a ssh://u@h/x and http://v:w@h/y", "a ssh://***@h/x and http://***@h/y"),
            ("https://host:8080/ana@home/r.git", "https://host:8080/ana@home/r.git"),
            ("git@host:team/r.git", "git@host:team/r.git"),
        ];
        for (text, expected) in cases {
            assert_eq!(redact(text), expected);
        }
    }
}
