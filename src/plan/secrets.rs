//! Recognises secrets, both to keep them out of commits and to mask them in output.
//!
//! The crates that do this are whole scanners, or wrap one. We need only the few patterns below,
//! and most secrets here are known by their values.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

const MASK: &str = "***";

/// Patterns of the access tokens whose issuers give them a prefix, so that scanners can recognize
/// them.
const TOKENS: [&str; 13] = [
    r"gh[pousr]_[A-Za-z0-9]{36,}",
    r"github_pat_\w{60,}",
    r"glpat-[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z2-7]{16}\b",
    r"AIza[\w-]{35}",
    r"xox[abeprs]-\d{8,}-[A-Za-z0-9-]{16,}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{24}",
    r"[sr]k_live_[A-Za-z0-9]{20,}",
    r"sk-(?:ant|proj|svcacct)-[\w-]{32,}",
    r"npm_[A-Za-z0-9]{36}",
    r"pypi-AgE[\w-]{50,}",
    r"hf_[A-Za-z]{34}\b",
    r"SG\.[\w-]{22}\.[\w-]{43}",
];

/// The texts of which each match of `TOKENS` has one.
const TOKEN_STARTS: [&str; 20] = [
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "AKIA",
    "ASIA",
    "AIza",
    "xox",
    "hooks.slack",
    "k_live_",
    "sk-ant-",
    "sk-proj-",
    "sk-svcacct-",
    "npm_",
    "pypi-AgE",
    "hf_",
    "SG.",
];
/// The pattern of a private key: its first line, any lines of headers, and the start of the key
/// itself. The first line alone is not enough, since code that reads keys has it too. In JSON the
/// line ends are escaped.
const PRIVATE_KEY: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: [^\n\\]*)+[A-Za-z0-9+/]{40}";

/// The pattern of what may stand before a token. A quoted string in JSON or YAML has an escape such
/// as `\n` there, which ends in a letter or a digit.
const BEFORE_TOKEN: &str = r"\b|_|\\[nrt]|\\u[[:xdigit:]]{4}";

// In both patterns, the first group is what comes before the secret, and the second is the secret.
static TOKEN_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!("({BEFORE_TOKEN})({})", TOKENS.join("|"))));
static KEY_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| compile(&format!(r"()({PRIVATE_KEY}(?:[A-Za-z0-9+/=\s]|\\[rn])*)")));

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the patterns above are valid")
}

/// The kind of secret that was found.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum SecretKind {
    /// The value of the environment variable with this name.
    #[display("the value of {_0}")]
    Variable(String),
    #[display("a private key")]
    PrivateKey,
    #[display("an access token")]
    Token,
    #[display("a password in a URL")]
    UrlPassword,
}

/// A secret in a text.
pub struct FoundSecret<'t> {
    pub kind: SecretKind,
    /// Where it starts, in bytes.
    pub at: usize,
    pub value: &'t [u8],
}

/// A detector of secrets: the secret values of one environment, and the keys and tokens that are
/// secret anywhere.
#[derive(Default)]
pub struct Secrets {
    /// Each line of each secret value with its variable's name, the longest first. A line that a
    /// quoted string would spell with escapes is here in both spellings.
    values: Vec<(String, String)>,
}

impl Secrets {
    /// Collects the secrets among environment variables, given as names and values: the password in
    /// any URL, and the values of variables whose names suggest a secret.
    pub fn new(variables: impl Iterator<Item = (String, String)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let secret = match password_in_url(&value) {
                Some(password) => password,
                None if is_secret_name(&name) && !is_plain_address(&value) => &value,
                None => continue,
            };
            let lines = secret.lines().map(str::trim).filter(|line| !is_setting(line));
            for line in lines {
                values.push((line.to_owned(), name.clone()));
                let in_quotes = line.replace('\\', r"\\").replace('"', r#"\""#);
                values.extend((in_quotes != line).then(|| (in_quotes, name.clone())));
            }
        }
        values.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
        Self { values }
    }

    /// Returns the secrets in a text. A value that could be an ordinary word does not count.
    pub fn find<'t>(&self, text: &'t str) -> Vec<FoundSecret<'t>> {
        let mut found = Vec::new();
        for (value, name) in self.values.iter().filter(|(value, _)| !could_be_a_word(value)) {
            found.extend(text.match_indices(value).map(|(at, value)| FoundSecret {
                kind: SecretKind::Variable(name.clone()),
                at,
                value: value.as_bytes(),
            }));
        }
        // Most texts have no such start, and compiling a pattern takes longer than a write.
        let patterns: [(_, _, &[&str]); 2] = [
            (SecretKind::PrivateKey, &KEY_PATTERN, &["-----BEGIN "]),
            (SecretKind::Token, &TOKEN_PATTERN, &TOKEN_STARTS),
        ];
        for (kind, pattern, needs) in patterns {
            if !needs.iter().any(|part| text.contains(part)) {
                continue;
            }
            let matches = pattern.captures_iter(text.as_bytes()).filter_map(|groups| groups.get(2));
            let real = matches.filter(|matched| {
                kind == SecretKind::PrivateKey || !is_placeholder(matched.as_bytes())
            });
            found.extend(real.map(|matched| FoundSecret {
                kind: kind.clone(),
                at: matched.start(),
                value: matched.as_bytes(),
            }));
        }
        found.extend(url_passwords(text));
        found
    }

    /// Returns the text with stars in place of whatever may be a secret.
    pub fn mask(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        for pattern in [&KEY_PATTERN, &TOKEN_PATTERN] {
            bytes = pattern.replace_all(&bytes, format!("${{1}}{MASK}").as_bytes()).into_owned();
        }
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let text = self.values.iter().fold(text, |text, (value, _)| text.replace(value, MASK));
        text.split_inclusive(char::is_whitespace).map(mask_assignment).collect()
    }
}

/// Returns the variables that the text of a `.env` file sets.
pub fn assignments(text: &str) -> impl Iterator<Item = (String, String)> {
    text.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| {
        let name = name.split_whitespace().last().unwrap_or_default();
        let value = value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        (name.to_owned(), value.to_owned())
    })
}

/// Returns the password of a URL of the form `scheme://user:password@host`.
fn password_in_url(value: &str) -> Option<&str> {
    let host = value.split_once("://")?.1.split('/').next()?;
    Some(host.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Returns the passwords in the URLs of a text, without those that are placeholders, and the simple
/// ones of a server on the same machine.
fn url_passwords(text: &str) -> impl Iterator<Item = FoundSecret<'_>> {
    text.match_indices("://").filter_map(|(scheme_end, _)| {
        let rest = &text[scheme_end + 3..];
        let authority = rest.split(|c: char| c.is_whitespace() || "/\"'`\\".contains(c)).next()?;
        let (credentials, host) = authority.rsplit_once('@')?;
        let (user, password) = credentials.split_once(':')?;
        let is_local =
            ["localhost", "127.0.0.1", "[::1]"].iter().any(|name| host.starts_with(name));
        let is_example = password == user
            || is_password_placeholder(password)
            || (is_local && could_be_a_word(password));
        let at = scheme_end + 3 + user.len() + 1;
        (!is_example).then_some(FoundSecret {
            kind: SecretKind::UrlPassword,
            at,
            value: password.as_bytes(),
        })
    })
}

/// Whether a URL's password only stands for one, as `password`, `$PGPASSWORD` and `<token>` do.
fn is_password_placeholder(password: &str) -> bool {
    const WORDS: [&str; 24] = [
        "password", "passwd", "pass", "pwd", "pw", "secret", "token", "key", "changeme",
        "redacted", "example", "your", "my", "the", "db", "app", "api", "user", "test", "dev",
        "here", "oauth", "basic", "x",
    ];
    let is_variable = password.starts_with(['$', '<', '{', '[', '#', '('])
        && !password.contains(|c: char| c.is_ascii_digit());
    let is_format =
        password.starts_with('%') && (password.len() == 2 || password.ends_with(['%', 's']));
    let left = WORDS.iter().fold(password.to_lowercase(), |rest, word| rest.replace(word, ""));
    is_variable || is_format || password.len() < 4 || !left.contains(char::is_alphanumeric)
}

/// Whether a value is a URL with no credentials, no query, and nothing in its path that could be a
/// token.
fn is_plain_address(value: &str) -> bool {
    const SHORTEST_TOKEN: usize = 16;
    value.split_once("://").is_some_and(|(_, rest)| {
        !rest.contains(['@', '?'])
            && rest.split('/').skip(1).all(|part| part.len() < SHORTEST_TOKEN)
    })
}

/// Masks the value in a word such as `DB_PASSWORD=x`, if its name is in upper case and suggests a
/// secret. A program may print a variable that it read from a file, and whose value forgeplan never
/// saw.
fn mask_assignment(word: &str) -> String {
    match word.trim_end().split_once('=') {
        Some((name, value))
            if is_secret_name(name) && !name.contains(char::is_lowercase) && !is_setting(value) =>
        {
            format!("{name}={MASK}{}", &word[word.trim_end().len()..])
        }
        _ => word.into(),
    }
}

/// Whether a variable's name suggests that its value is a secret, and not the path of one.
fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 9] =
        ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH", "PRIVATE", "COOKIE", "WEBHOOK"];
    const ENDINGS: [&str; 3] = ["_PAT", "_PWD", "_DSN"];
    // These have such a word in them, and name no secret.
    const LOOKALIKES: [&str; 7] =
        ["AUTHOR_", "AUTHORITY", "AUTH_SOCK", "GOPRIVATE", "ASKPASS", "KEYBOARD", "GIT_CONFIG_KEY"];
    const PLACES: [&str; 3] = ["_FILE", "_PATH", "_DIR"];
    let name =
        LOOKALIKES.iter().fold(name.to_ascii_uppercase(), |name, word| name.replace(word, ""));
    let ends_in = |endings: &[&str]| endings.iter().any(|end| name.ends_with(end));
    (WORDS.iter().any(|word| name.contains(word)) || ends_in(&ENDINGS)) && !ends_in(&PLACES)
}

/// Whether a value is too short or too common to mask, as a switch, a count or the delimiter line
/// of a key is. Masking it would hide much ordinary text.
fn is_setting(value: &str) -> bool {
    const SWITCHES: [&str; 9] =
        ["true", "false", "none", "null", "auto", "enabled", "disabled", "always", "never"];
    value.len() < 4
        || value.starts_with("-----")
        || SWITCHES.iter().any(|word| word.eq_ignore_ascii_case(value))
}

/// Whether code could have the value by chance, as it has the password "postgres".
fn could_be_a_word(value: &str) -> bool {
    value.len() < 8 || (value.len() < 12 && value.bytes().all(|byte| byte.is_ascii_lowercase()))
}

/// Whether a token is an example from a manual.
fn is_placeholder(token: &[u8]) -> bool {
    token.ends_with(b"EXAMPLE")
        || token.windows(8).any(|run| run.iter().all(|byte| *byte == run[0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let variables = [
            ("bank_api_key", "s3cret-12"),
            ("GH_PAT", "line-one\nline-two"),
            ("DB_PASSWORD", "postgres"),
            ("GIT_AUTHOR_NAME", "Anabel-Ruiz"),
            ("DATABASE_URL", "postgres://app:Zq8vK2mPx7@db/app"),
            ("USE_AUTH", "1"),
            ("NEXTAUTH_URL", "http://localhost:3000/api"),
            ("WEBHOOK_URL", "https://chat.invalid/aB3dE6gH9jK2mN5pQ8"),
            ("AUTH_ENABLED", "true"),
            ("TLS_KEY_FILE", "certs/dev.pem"),
        ];
        Secrets::new(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())))
    }

    /// The cases are put together here, so that no scanner takes this file for a leak.
    fn filled_in(text: &str) -> String {
        text.replace("RANDOM", &"aB3dE6gH9jK2".repeat(3))
            .replace("BEGIN", "-----BEGIN RSA PRIVATE KEY-----")
    }

    #[test]
    fn secrets_are_masked_and_the_rest_stays() {
        for (text, expected) in [
            ("used s3cret-12, 1 time", "used ***, 1 time"),
            ("line-two\nAnabel-Ruiz", "***\nAnabel-Ruiz"),
            ("login postgres failed", "login *** failed"),
            ("expected true, USE_AUTH=true", "expected true, USE_AUTH=true"),
            ("DB_PASSWORD=from-a-file sort_key=name", "DB_PASSWORD=*** sort_key=name"),
            ("401 for ghp_RANDOM.", "401 for ***."),
            (r"401\nghp_RANDOM", r"401\n***"),
            ("BEGIN\nRANDOMRANDOM\nRANDOM\n-----END", "***-----END"),
        ] {
            assert_eq!(secrets().mask(&filled_in(text)), expected);
        }
    }

    #[test]
    fn only_what_is_surely_a_secret_is_found() {
        for (text, expected) in [
            ("key = 's3cret-12'", Some(SecretKind::Variable("bank_api_key".into()))),
            ("postgres://app:Zq8vK2mPx7@db", Some(SecretKind::Variable("DATABASE_URL".into()))),
            ("image: postgres", None),
            ("Try `postgres://app:hunter2@db.example.invalid/prod`", Some(SecretKind::UrlPassword)),
            ("redis://:su@persecret@cache:6379", Some(SecretKind::UrlPassword)),
            ("mysql://root:Xk29aaQ81z@localhost/shop", Some(SecretKind::UrlPassword)),
            ("postgres://user:password@host postgres://app:your_db_password@db", None),
            ("https://ci:${TOKEN}@host https://ci:<token>@host https://ci:***@host", None),
            ("postgres://%s:%s@%s amqp://guest:guest@mq postgres://app:test123@localhost", None),
            ("https://host:8080/@ana ssh://git@host:22/shop", None),
            ("certs/dev.pem", None),
            ("http://localhost:3000/api", None),
            (
                "https://chat.invalid/aB3dE6gH9jK2mN5pQ8",
                Some(SecretKind::Variable("WEBHOOK_URL".into())),
            ),
            ("token: ghp_RANDOM", Some(SecretKind::Token)),
            ("npm_RANDOM", Some(SecretKind::Token)),
            (r#""use this:\nghp_RANDOM""#, Some(SecretKind::Token)),
            (r#""token\u0009ghp_RANDOM""#, Some(SecretKind::Token)),
            ("_ghp_RANDOM_", Some(SecretKind::Token)),
            ("ROUGHghp_RANDOM", None),
            ("token: ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx", None),
            ("AKIAIOSFODNN7EXAMPLE", None),
            ("BEGIN\r\nRANDOMRANDOM", Some(SecretKind::PrivateKey)),
            ("BEGIN\nProc-Type: 4,ENCRYPTED\n\nRANDOMRANDOM", Some(SecretKind::PrivateKey)),
            (r#""key": "BEGIN\nRANDOMRANDOM\n""#, Some(SecretKind::PrivateKey)),
            ("if text.starts_with(\"BEGIN\") {", None),
        ] {
            let text = filled_in(text);
            assert_eq!(
                secrets().find(&text).first().map(|matched| matched.kind.clone()),
                expected,
                "{text}"
            );
        }
    }
}
