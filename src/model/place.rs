//! How a ledger names the repository that is its home.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::one_line;

/// The last two parts of a repository's path, such as `team/shop`. They are the same over SSH and
/// HTTPS and under any alias of the host, and they differ in a fork. Nothing is ever fetched from
/// one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RemotePlace(String);

impl RemotePlace {
    pub fn of_url(url: &str) -> Self {
        let path = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
            None => url.split_once(':').map_or(url, |(_, path)| path),
        };
        let path = path.split(['?', '#']).next().unwrap_or_default().to_lowercase();
        // Azure DevOps has `_git` in its HTTPS paths only.
        let is_name = |part: &&str| !["", ".", "..", "~", ".git", "_git"].contains(part);
        let parts: Vec<&str> = path.split('/').filter(is_name).collect();
        Self(parts[parts.len().saturating_sub(2)..].join("/").trim_end_matches(".git").to_owned())
    }

    /// A server may offer `/srv/git/shop` as just `shop`.
    pub fn is_same(&self, other: &Self) -> bool {
        self.0.rsplit('/').zip(other.0.rsplit('/')).all(|(ours, theirs)| ours == theirs)
    }
}

impl fmt::Display for RemotePlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&one_line(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_one_repository_is_one_place_and_a_fork_is_another() {
        let cases = [
            ("git@github.com:Team/shop.git", "https://token@github.com/team/shop/", true),
            ("work:team/shop", "ssh://git@host:2222/team/shop.git", true),
            ("/srv/git/shop.git", "git://host/shop.git", true),
            ("/home/ana/shop/.git", "file:///home/ana/shop", true),
            ("https://dev.azure.com/o/p/_git/shop", "git@ssh.dev.azure.com:v3/o/p/shop", true),
            ("git@github.com:team/shop.git", "git@github.com:ana/shop.git", false),
            ("/srv/git/shop.git", "/srv/git/fork.git", false),
        ];
        for (a, b, expected) in cases {
            assert_eq!(
                RemotePlace::of_url(a).is_same(&RemotePlace::of_url(b)),
                expected,
                "{a} and {b}"
            );
        }
    }
}
