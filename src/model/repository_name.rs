//! How a ledger names the repository that is its home.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::text::one_line;

/// The path segments that Azure DevOps puts between a project and its repository.
const AZURE_MARKS: [&str; 4] = ["_git", "_ssh", "_optimized", "_full"];
/// The suffix that marks the home of a sealed ledger.
const SEAL: &str = " (moved)";
const AZURE_COLLECTION: &str = "defaultcollection";

/// A repository's name: the last two parts of its path, such as `team/shop`. These are the same
/// under any alias of the host, and they differ in a fork. Nothing is ever fetched from such a
/// name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[display("{}", one_line(name))]
#[serde(transparent)]
pub struct RepositoryName {
    /// The name that a ledger stores. Every release must derive the same name from one URL.
    name: String,
    /// The names that the repository's other URLs give.
    #[serde(skip)]
    aliases: Vec<String>,
}

impl RepositoryName {
    /// Derives the name from a remote's URL or path.
    pub fn from_url(url: &str) -> Self {
        let url = url.to_lowercase();
        let (host, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
            None => url.split_once(':').unwrap_or(("", &url)),
        };
        let path = path.split(['?', '#']).next().unwrap_or_default();
        let is_name = |part: &&str| !["", ".", "..", "~", ".git"].contains(part);
        let parts: Vec<&str> = path.split('/').filter(is_name).collect();
        let named: Vec<&str> = parts.iter().copied().filter(|part| *part != "_git").collect();
        let name = named[named.len().saturating_sub(2)..].join("/");
        let name = name.trim_end_matches(".git").to_owned();

        let repository = name.rsplit('/').next().unwrap_or_default();
        let above = &parts[..parts.len().saturating_sub(1)];
        let owners = other_owners(host, above, repository);
        let aliases = owners.iter().map(|owner| format!("{owner}/{repository}")).collect();
        Self { name, aliases }
    }

    /// Returns the home to record for a ledger that is sealed because it moved to `url`. It matches
    /// no repository, not even one that has the same two parts as the old home.
    pub fn moved_to(url: &str) -> Self {
        Self { name: format!("{url}{SEAL}"), aliases: Vec::new() }
    }

    /// Whether this is the home of a sealed ledger, as `moved_to` makes it.
    pub fn is_seal(&self) -> bool {
        self.name.ends_with(SEAL)
    }

    /// Whether the two names refer to the same repository.
    pub fn is_same(&self, other: &Self) -> bool {
        self.matches(&other.name) || other.matches(&self.name)
    }

    /// Whether `name` matches this name or one of its aliases. Parts are compared from the right,
    /// as far as both names have them, ignoring case and percent-encoding.
    fn matches(&self, name: &str) -> bool {
        let plain = |part| percent_decode_str(part).decode_utf8_lossy().to_lowercase();
        // A server may offer `/srv/git/shop` as just `shop`, and `codecommit://shop` has no path.
        self.aliases.iter().chain([&self.name]).any(|ours| {
            let mut pairs = ours.rsplit('/').zip(name.rsplit('/'));
            name.is_empty() || pairs.all(|(ours, theirs)| plain(ours) == plain(theirs))
        })
    }
}

/// Returns the path segments that may precede the repository's name in its other Azure DevOps URLs,
/// or none for any other host. `above` has the segments that precede it in this URL.
fn other_owners<'a>(host: &'a str, above: &[&'a str], repository: &'a str) -> Vec<&'a str> {
    let server = host.rsplit('@').next().unwrap_or_default();
    let account = server.split_once(".visualstudio.com").map(|(account, _)| account);
    let is_azure = above.iter().any(|part| AZURE_MARKS.contains(part));
    let above: Vec<&str> =
        above.iter().copied().filter(|part| !AZURE_MARKS.contains(part)).collect();
    // Azure DevOps lets a URL leave out a project that has its repository's name.
    let (organization, project) = match above[..] {
        ["v3", organization, project] => (Some(organization), project),
        _ if !is_azure => return Vec::new(),
        [] | [AZURE_COLLECTION] => (account, repository),
        [project] | [AZURE_COLLECTION, project] if account.is_some() => (account, project),
        [organization] | ["tfs", organization] => (Some(organization), repository),
        [.., organization, project] => (Some(organization), project),
    };
    let mut owners = [&[project], &AZURE_MARKS[..]].concat();
    if project == repository {
        owners.extend(organization.into_iter().chain([AZURE_COLLECTION]));
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row is one repository: its URLs, and the name that release 0.2 stored for each.
    const REPOSITORIES: [&[(&str, &str)]; 8] = [
        &[
            ("git@github.com:Team/shop.git", "team/shop"),
            ("https://token@github.com/team/shop/", "team/shop"),
            ("work:team/shop", "team/shop"),
            ("ssh://git@host:2222/team/shop.git", "team/shop"),
        ],
        &[("/home/ana/shop/.git", "ana/shop"), ("file:///home/ana/shop", "ana/shop")],
        &[("/srv/git/fork.git", "git/fork"), ("git://host/fork.git", "fork")],
        &[
            ("https://acme@dev.azure.com/acme/_git/shop", "acme/shop"),
            ("https://dev.azure.com/acme/shop/_git/shop", "shop/shop"),
            ("git@ssh.dev.azure.com:v3/acme/shop/shop", "shop/shop"),
            ("acme@vs-ssh.visualstudio.com:v3/acme/shop/shop", "shop/shop"),
            ("https://acme.visualstudio.com/shop/_git/shop", "shop/shop"),
            ("https://acme.visualstudio.com/DefaultCollection/_git/shop", "defaultcollection/shop"),
            ("ssh://server:22/tfs/acme/_git/shop", "acme/shop"),
        ],
        &[
            ("https://dev.azure.com/acme/My%20Forks/_git/shop", "my%20forks/shop"),
            ("git@ssh.dev.azure.com:v3/acme/My Forks/shop", "my forks/shop"),
            ("https://acme.visualstudio.com/My%20Forks/_git/shop", "my%20forks/shop"),
        ],
        &[
            ("https://dev.azure.com/acme/web/_git/_optimized/cart", "_optimized/cart"),
            ("ssh://acme@vs-ssh.visualstudio.com:22/web/_ssh/cart", "_ssh/cart"),
            ("git@ssh.dev.azure.com:v3/acme/web/cart", "web/cart"),
        ],
        &[("https://dev.azure.com/rival/_git/till", "rival/till")],
        &[("https://host/scm/~ana/till.git", "~ana/till"), ("host:%7Eana/till", "%7eana/till")],
    ];

    #[test]
    fn every_way_to_one_repository_is_one_place_and_a_fork_is_another() {
        let urls = REPOSITORIES.iter().enumerate();
        let urls: Vec<_> =
            urls.flat_map(|(row, urls)| urls.iter().map(move |url| (row, url))).collect();
        for (row, (url, name)) in &urls {
            let place = RepositoryName::from_url(url);
            assert_eq!(serde_json::to_value(&place).unwrap(), *name);
            for (other_row, (_, stored)) in &urls {
                let home: RepositoryName = serde_json::from_value((*stored).into()).unwrap();
                assert_eq!(home.is_same(&place), row == other_row, "{url} and {stored}");
            }
        }
    }
}
