//! Pictures in the ledger. Each is stored once, under a name that ends in the digest of its bytes.
//! So a text that shows a picture names its exact contents, and an approval of the text covers the
//! picture.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use super::text::quoted;
use super::{Error, Result, Title};

/// The folder of pictures, beside the folders of artifacts.
pub const PICTURES: &str = "pictures";
pub const MAX_PICTURE_BYTES: usize = 5 << 20;
const DIGEST_DIGITS: usize = 24;

/// An image file, with the name under which the ledger stores it.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    /// The file name, such as `flow-3f09….png`: a label, a digest and an extension.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Picture {
    /// Makes a picture of the contents of `file`, and names it by their digest. The type is
    /// detected from the bytes, and not from the file's extension. Fails if it is too large or of
    /// an unsupported type.
    pub fn new(file: &str, bytes: Vec<u8>) -> Result<Self> {
        if bytes.len() > MAX_PICTURE_BYTES {
            return Err(Error::invalid(format!(
                "{} is over the limit of 5 MiB for a picture",
                quoted(file)
            )));
        }
        let Some((extension, _)) = detect_type(&bytes) else {
            return Err(Error::invalid(format!(
                "{} is not a PNG, JPEG, GIF, WebP or SVG picture",
                quoted(file)
            )));
        };
        Ok(Self { name: format!("{}-{}.{extension}", label(file), digest(&bytes)), bytes })
    }

    /// Reads the picture that a `data:` URL embeds. Returns `None` for any other address.
    pub fn from_data_url(address: &str) -> Option<Result<Self>> {
        let (kind, data) = address.split_once(',').filter(|_| is_data_url(address))?;
        let mut bytes: Vec<u8> = percent_decode_str(data).collect();
        if kind.to_lowercase().ends_with(";base64") {
            bytes.retain(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
            bytes = BASE64_STANDARD_NO_PAD.decode(bytes).unwrap_or_default();
        }
        Some(Self::new("embedded", bytes))
    }

    /// Returns the picture that the ledger stores under `name`, or None if the bytes do not match
    /// that name.
    pub fn from_stored(name: &str, bytes: Vec<u8>) -> Option<Self> {
        Self::new(name, bytes).ok().filter(|picture| picture.name == name)
    }

    /// Returns the relative path by which an artifact's text links to this picture.
    pub fn link(&self) -> String {
        format!("../{PICTURES}/{}", self.name)
    }

    pub fn media_type(&self) -> &'static str {
        detect_type(&self.bytes).map_or("application/octet-stream", |(_, media_type)| media_type)
    }
}

/// Whether an address holds its content itself, as `data:image/png;base64,…` does.
pub fn is_data_url(address: &str) -> bool {
    address.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
}

/// Returns the name of the stored picture that a link leads to, if it leads to one.
pub fn name_in_link(link: &str) -> Option<&str> {
    link.strip_prefix("../")?
        .strip_prefix(PICTURES)?
        .strip_prefix('/')
        .filter(|name| is_stored_name(name))
}

/// Whether a file name has the form of a stored picture's: `label-digest.extension`.
pub fn is_stored_name(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return false };
    let is_plain = name.len() < 100
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    is_plain
        && without_digest(stem).is_some()
        && ["png", "jpg", "gif", "webp", "svg"].contains(&extension)
}

/// Returns the slug of a file's name without its extension or digest, which all versions of a
/// picture share.
pub fn label(path: &str) -> String {
    let file = path.rsplit('/').next().unwrap_or(path);
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    Title::from_prose(without_digest(stem).unwrap_or(stem))
        .map_or("picture".into(), |title| title.slug())
}

/// Strips the digest from the end of a file stem, or returns None if it has none.
fn without_digest(stem: &str) -> Option<&str> {
    let (label, digest) = stem.rsplit_once('-')?;
    (digest.len() == DIGEST_DIGITS && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then_some(label)
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(DIGEST_DIGITS / 2).map(|byte| format!("{byte:02x}")).collect()
}

/// Detects a picture's type from its first bytes, and returns its usual extension and its media
/// type.
fn detect_type(bytes: &[u8]) -> Option<(&'static str, &'static str)> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(8192)]).to_lowercase();
    let is_svg = start.trim_start_matches('\u{feff}').trim_start().starts_with('<')
        && start.contains("<svg")
        && !start.contains("<!doctype html");
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => ("png", "image/png"),
        [0xff, 0xd8, 0xff, ..] => ("jpg", "image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => ("gif", "image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => ("webp", "image/webp"),
        _ if is_svg => ("svg", "image/svg+xml"),
        _ => return None,
    })
}
