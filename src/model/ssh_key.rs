//! People's SSH keys, and the signatures that they make.

use serde::{Deserialize, Serialize};
use ssh_key::public::KeyData;
use ssh_key::{Certificate, HashAlg, SshSig};

use super::{Error, Result};

/// The namespace of forgeplan's SSH signatures. It keeps a signature that was made for anything
/// else from being accepted here.
pub const NAMESPACE: &str = "forgeplan";

keywords! {
    /// What the owner of a key may sign.
    pub enum Role("role") {
        /// Approves, and also changes keys and gates.
        Admin = "admin",
        Reviewer = "reviewer",
    }
}

/// A public SSH key, written as in a `.pub` file but without the comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey(String);

/// An SSH signature in Base64: what `ssh-keygen` writes between its first and its last line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature(pub String);

impl TryFrom<String> for PublicKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let certified =
            || Certificate::from_openssh(text.trim()).ok().map(|it| it.public_key().clone());
        let plain =
            || ssh_key::PublicKey::from_openssh(text.trim()).ok().map(|it| it.key_data().clone());
        // The text is never shown, since it may be a private key.
        certified()
            .or_else(plain)
            .and_then(Self::new)
            .ok_or_else(|| Error::invalid("it is not a single public SSH key"))
    }
}

impl PublicKey {
    fn new(key: KeyData) -> Option<Self> {
        ssh_key::PublicKey::from(key).to_openssh().ok().map(Self)
    }

    /// Returns the public key that is stored in a private key's file. Reading it needs no
    /// passphrase.
    pub fn from_private_key(text: &str) -> Option<Self> {
        Self::new(ssh_key::PrivateKey::from_openssh(text).ok()?.public_key().key_data().clone())
    }

    fn parsed(&self) -> Option<ssh_key::PublicKey> {
        ssh_key::PublicKey::from_openssh(&self.0).ok()
    }

    /// Returns the key's SHA-256 fingerprint, as `ssh-keygen -l` shows it.
    pub fn fingerprint(&self) -> String {
        self.parsed().map(|key| key.fingerprint(HashAlg::Sha256).to_string()).unwrap_or_default()
    }

    /// Whether `signature` is this key's signature of `text`, in forgeplan's namespace.
    pub fn has_signed(&self, text: &str, signature: &Signature) -> bool {
        let both = self.parsed().zip(signature.parsed());
        both.is_some_and(|(key, signature)| {
            key.verify(NAMESPACE, text.as_bytes(), &signature).is_ok()
        })
    }
}

impl Signature {
    /// Reads the output of `ssh-keygen -Y sign`, dropping its BEGIN and END lines.
    pub fn from_armored(text: &str) -> Self {
        Self(text.lines().filter(|line| !line.starts_with("-----")).map(str::trim).collect())
    }

    /// Decodes the signature. If it was made with a certificate, it is treated as made by the key
    /// that the certificate certifies.
    fn parsed(&self) -> Option<SshSig> {
        let lines: Vec<_> = self.0.as_bytes().chunks(70).map(String::from_utf8_lossy).collect();
        let body = lines.join("\n");
        let pem = format!("-----BEGIN SSH SIGNATURE-----\n{body}\n-----END SSH SIGNATURE-----\n");
        let signed = SshSig::from_pem(pem).ok()?;
        let Some(certificate) = signed.public_key().certificate() else { return Some(signed) };
        let key = certificate.public_key().clone();
        SshSig::new(key, signed.namespace(), signed.hash_alg(), signed.signature().clone()).ok()
    }
}
