//! The address at which a git host shows a file of a repository.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// Returns the address of the page that shows `path` on `branch`, for a remote with this URL. Returns
/// None for a remote that has no pages, such as a folder. No credentials are carried over.
pub fn of_file(remote_url: &str, branch: &str, path: &str) -> Option<String> {
    let (scheme, rest) = match remote_url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.to_owned()),
        None if remote_url.split_once(':')?.0.contains('/') || remote_url.contains("::") => {
            return None;
        }
        None => ("ssh", remote_url.replacen(':', "/", 1)),
    };
    let (authority, repository) = rest.split_once('/')?;
    let server = authority.rsplit('@').next()?;
    let site = match scheme {
        "http" | "https" => format!("{scheme}://{server}"),
        "ssh" | "git+ssh" => format!("https://{}", web_host(server.split(':').next()?)),
        _ => return None,
    };
    let has = |name: &str| server.to_lowercase().contains(name);
    let view = if has("github") {
        "blob"
    } else if has("gitlab") {
        "-/blob"
    } else if has("bitbucket") {
        "src"
    } else if has("gitea") || has("forgejo") || has("codeberg") {
        "src/branch"
    } else {
        // GitHub, GitLab and Gitea all redirect this to the file's page. GitHub's own `blob` would
        // not do, since Gitea takes only a commit's hash after it.
        "tree"
    };
    let repository =
        repository.split(['?', '#']).next()?.trim_matches('/').trim_end_matches(".git");
    Some(format!(
        "{site}/{repository}/{view}/{branch}/{}",
        utf8_percent_encode(path, ESCAPED_IN_PATH)
    ))
}

/// Returns the web server for a host that is reached by SSH. People give the large hosts aliases,
/// such as `github.com-work`, and those hosts have second names for port 443.
fn web_host(ssh_host: &str) -> &str {
    let name = ssh_host.trim_start_matches("altssh.").trim_start_matches("ssh.");
    let is_alias_of = |host: &&str| {
        let short = host.split('.').next().unwrap_or_default();
        name == *host
            || name.starts_with(&format!("{host}-"))
            || (name.starts_with(short) && !name.contains('.'))
    };
    ["github.com", "gitlab.com", "bitbucket.org"].into_iter().find(is_alias_of).unwrap_or(ssh_host)
}

#[cfg(test)]
mod tests {
    use super::of_file;

    #[test]
    fn each_host_has_its_form() {
        for (remote, expected) in [
            ("git@github.com:team/shop.git", "https://github.com/team/shop/blob"),
            ("git@github.com-work:team/shop", "https://github.com/team/shop/blob"),
            ("ssh://git@ssh.github.com:443/team/shop.git", "https://github.com/team/shop/blob"),
            (
                "https://ci:word@gitlab.com/team/web/shop.git/",
                "https://gitlab.com/team/web/shop/-/blob",
            ),
            ("https://ana@bitbucket.org/team/shop.git", "https://bitbucket.org/team/shop/src"),
            (
                "ssh://git@gitea.shop.invalid:2222/team/shop",
                "https://gitea.shop.invalid/team/shop/src/branch",
            ),
            (
                "http://git.shop.invalid:3000/team/shop.git",
                "http://git.shop.invalid:3000/team/shop/tree",
            ),
        ] {
            assert_eq!(
                of_file(remote, "docs", ".a/é b.md"),
                Some(format!("{expected}/docs/.a/%C3%A9%20b.md"))
            );
        }
        for remote in [
            "/srv/shop.git",
            "../a:b",
            "file:///srv/shop",
            "git://host/shop",
            "codecommit::eu://shop",
        ] {
            assert_eq!(of_file(remote, "docs", "a.md"), None, "{remote}");
        }
    }
}
