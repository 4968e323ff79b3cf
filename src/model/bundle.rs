//! The JSON format that `export` writes and `import` reads. It is the export format of ForgePlan
//! 0.31, extended with the ledger's other files so that it can serve as a backup.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::layout::Files;
use super::lifecycle::NamedStatus;
use super::text::{one_line, quoted, sample};
use super::{
    Artifact, Depth, Document, Error, Id, Link, MaybeKnown, Record, Relation, Result, Status,
    layout,
};

/// The size of the largest export that `import` reads.
pub const MAX_BYTES: usize = 100 << 20;

/// The contents of an export file.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    #[serde(skip_deserializing)]
    version: u32,
    pub artifacts: Vec<Packed>,
    #[serde(default)]
    pub relations: Vec<BundleLink>,
    /// The ledger's files other than artifacts and claims, by path. Release 0.2 and ForgePlan do
    /// not write this field.
    files: Option<BTreeMap<String, BundleContents>>,
}

/// The contents of a file in an export: text if it is UTF-8, and otherwise Base64.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum BundleContents {
    Text(String),
    Binary { base64: String },
}

/// One artifact as an export stores it.
#[derive(Serialize, Deserialize)]
pub struct Packed {
    id: String,
    kind: Option<String>,
    status: Option<String>,
    title: Option<String>,
    body: Option<String>,
    depth: Option<String>,
    author: Option<String>,
    parent_epic: Option<String>,
    #[serde(skip_deserializing)]
    r_eff_score: Option<f64>,
    valid_until: Option<String>,
    created_at: Option<String>,
    updated_at: Option<String>,
    tags: Option<Vec<String>>,
    /// The whole YAML header, so that keys which 0.31 does not export survive the round trip.
    header: Option<String>,
    path: Option<String>,
    /// The file's exact text, if rendering the header and the body would not reproduce it.
    #[serde(skip_serializing_if = "Option::is_none")]
    typed: Option<String>,
}

/// One link between artifacts, as an export stores it.
#[derive(Serialize, Deserialize)]
pub struct BundleLink {
    source: Id,
    target: Id,
    relation: Option<MaybeKnown<Relation>>,
}

/// An artifact that was read from an export, with the bytes to store for it.
pub struct Unpacked {
    pub artifact: Artifact,
    pub bytes: Vec<u8>,
    /// Whether it was in a ledger before, and so has its status by that ledger's rules.
    pub is_from_ledger: bool,
    /// The status in the export's own word, such as `accepted`.
    pub status_as_given: Option<String>,
}

impl Bundle {
    /// Creates an export that has these files, and no artifacts yet.
    pub fn new(files: &Files) -> Self {
        let pack = |bytes: &[u8]| match std::str::from_utf8(bytes) {
            Ok(text) => BundleContents::Text(text.to_owned()),
            Err(_) => BundleContents::Binary { base64: BASE64_STANDARD.encode(bytes) },
        };
        let files = files.iter().map(|(path, bytes)| (path.clone(), pack(bytes))).collect();
        Self { version: 1, artifacts: Vec::new(), relations: Vec::new(), files: Some(files) }
    }

    /// Adds an artifact and its links. `bytes` is its file, and `r_eff` its reliability score.
    pub fn add(&mut self, artifact: &Artifact, bytes: &[u8], r_eff: f64) {
        let record = artifact.record();
        let edge = |link: &Link| BundleLink {
            source: record.id.clone(),
            target: link.target.clone(),
            relation: Some(link.relation.clone()),
        };
        self.relations.extend(record.links.iter().map(edge));
        let is_plain = artifact.document().render().as_bytes() == bytes;
        self.artifacts.push(Packed {
            r_eff_score: Some(r_eff),
            typed: (!is_plain).then(|| String::from_utf8_lossy(bytes).into_owned()),
            ..Packed::from_artifact(artifact)
        });
    }

    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::invalid(format!("this is not a ForgePlan export: {error}")))
    }

    /// Whether a text is a ForgePlan export. This is stricter than `parse`, which also accepts
    /// another tool's JSON if it has an empty list of `artifacts`.
    pub fn is_export(text: &str) -> bool {
        Self::parse(text).is_ok() && text.contains("\"version\"") && text.contains("\"relations\"")
    }

    /// Decodes the ledger's other files. Returns None if the export is not a backup, and so has
    /// none.
    pub fn files(&self) -> Result<Option<Files>> {
        let unpack = |(path, contents): (&String, &BundleContents)| {
            let bytes = match contents {
                BundleContents::Text(text) => text.clone().into_bytes(),
                BundleContents::Binary { base64 } => BASE64_STANDARD
                    .decode(base64)
                    .map_err(|error| Error::invalid(error.to_string()).within(quoted(path)))?,
            };
            Ok((path.clone(), bytes))
        };
        self.files.as_ref().map(|files| files.iter().map(unpack).collect()).transpose()
    }

    /// Converts the export into artifacts with their links. Also returns a remark for each thing
    /// that could not be imported as it was.
    pub fn unpack(self) -> Result<(Vec<Unpacked>, Vec<String>)> {
        let mut links: HashMap<Id, Vec<Link>> = HashMap::new();
        for BundleLink { source, target, relation } in self.relations {
            links
                .entry(source)
                .or_default()
                .push(Link { target, relation: relation.unwrap_or(Relation::Informs.into()) });
        }
        let mut artifacts = Vec::new();
        let mut remarks = Vec::new();
        for packed in &self.artifacts {
            let unpacked = packed.unpack(&links, &mut remarks);
            artifacts.push(unpacked.map_err(|error| error.within(quoted(&packed.id)))?);
        }
        for Unpacked { artifact, .. } in &artifacts {
            links.remove(artifact.id());
        }
        let mut absent: Vec<&Id> = links.keys().collect();
        absent.sort();
        if !absent.is_empty() {
            remarks.push(format!(
                "left out the links from {}, which the export lacks",
                sample(&absent)
            ));
        }
        Ok((artifacts, remarks))
    }
}

impl Packed {
    /// Converts an artifact to its exported form, with no score and without its exact text.
    fn from_artifact(artifact: &Artifact) -> Self {
        let record = artifact.record();
        Self {
            id: record.id.to_string(),
            kind: Some(record.kind_name().to_owned()),
            status: Some(record.status.to_string()),
            title: Some(record.title.clone()),
            body: Some(artifact.body().to_owned()),
            depth: Some(record.depth.to_string()),
            author: artifact.header_text("author"),
            parent_epic: artifact.header_text("parent_epic"),
            r_eff_score: None,
            valid_until: record.valid_until.map(|day| day.to_string()),
            created_at: artifact.header_text("created_at"),
            updated_at: artifact.header_text("updated_at"),
            tags: Some(record.tags.iter().map(ToString::to_string).collect()),
            header: Some(artifact.document().render_header()),
            path: Some(artifact.path.clone()),
            typed: None,
        }
    }

    /// Returns the fields that are copied to a header as plain text, each with its header key.
    fn text_fields(&self) -> [(&'static str, &Option<String>); 7] {
        [
            ("kind", &self.kind),
            ("title", &self.title),
            ("author", &self.author),
            ("parent_epic", &self.parent_epic),
            ("valid_until", &self.valid_until),
            ("created_at", &self.created_at),
            ("updated_at", &self.updated_at),
        ]
    }

    /// Sets a header key to the parsed form of `value`, or to `default` if that is missing or
    /// unknown. An unknown word is kept under `imported_<key>`, and a remark about it is returned.
    fn put_keyword<T: FromStr + Serialize + Display>(
        &self,
        document: &mut Document,
        (key, value): (&str, &Option<String>),
        default: T,
    ) -> Option<String> {
        let value = value.as_deref().filter(|text| !text.trim().is_empty());
        let known = value.and_then(|text| text.parse::<T>().ok());
        document.set(key, known.as_ref().unwrap_or(&default));
        let unknown = value.filter(|_| known.is_none())?;
        document.set(&format!("imported_{key}"), unknown);
        let id = one_line(&self.id);
        let unknown = quoted(unknown);
        Some(format!(
            "{id}: the {key} {unknown} is unknown, so it is {default}; `imported_{key}` keeps the word"
        ))
    }

    /// Rebuilds the artifact from the exported header, fields and body, and gives it its entry in
    /// `links`. The fields and links override the header, since someone may have edited the export.
    fn unpack(
        &self,
        links: &HashMap<Id, Vec<Link>>,
        remarks: &mut Vec<String>,
    ) -> Result<Unpacked> {
        let parse = |header| Document::parse(format!("---\n{header}\n---\n").as_bytes());
        // A blank line before the closing `---` would become part of the last entry.
        let header = self.header.as_deref().map(|text| text.strip_suffix('\n').unwrap_or(text));
        let mut document = header.map(parse).transpose()?.unwrap_or_default();
        document.set_body(self.body.as_deref().unwrap_or_default())?;
        let stored = Artifact::new(String::new(), document.clone()).ok();
        self.put_fields(&mut document, stored.as_ref().map(Self::from_artifact).as_ref(), remarks);

        let usual_path = layout::artifact_path(&Record::read(&document)?);
        let mut artifact = Artifact::new(self.path.clone().unwrap_or(usual_path), document)?;
        let links = links.get(artifact.id()).map_or(&[][..], Vec::as_slice);
        if stored.as_ref().is_some_and(|stored| stored.id() == artifact.id()) {
            artifact.map_links(|link| links.contains(link).then(|| link.clone()))?;
        }
        for link in links {
            artifact.add_link(link)?;
        }
        artifact.check_values(stored.as_ref())?;

        let is_unedited = |typed: &String| {
            Document::parse(typed.as_bytes()).is_ok_and(|typed| typed == *artifact.document())
        };
        let text = self.typed.clone().filter(is_unedited);
        Ok(Unpacked {
            bytes: text.unwrap_or_else(|| artifact.document().render()).into_bytes(),
            artifact,
            is_from_ledger: stored.is_some(),
            status_as_given: self.status.as_deref().map(one_line),
        })
    }

    /// Copies the exported fields into `document`. `header` has the fields as the exported header
    /// states them: a field that equals those is skipped, so that it keeps its spelling.
    fn put_fields(
        &self,
        document: &mut Document,
        header: Option<&Self>,
        remarks: &mut Vec<String>,
    ) {
        if header.is_none_or(|header| header.id != self.id) {
            document.set("id", &self.id);
        }
        if header.is_none_or(|header| header.status != self.status) {
            remarks.extend(self.put_keyword(document, ("status", &self.status), Status::Draft));
            let named = self.status.as_ref().and_then(|name| name.parse().ok());
            document.set("rejected", (named == Some(NamedStatus::REJECTED)).then_some(true));
        }
        if header.is_none_or(|header| header.depth != self.depth) {
            remarks.extend(self.put_keyword(document, ("depth", &self.depth), Depth::Standard));
        }
        for field @ (key, text) in self.text_fields() {
            if header.is_none_or(|header| !header.text_fields().contains(&field)) {
                document.set(key, text);
            }
        }
        if header.is_none_or(|header| header.tags != self.tags) {
            document.set("tags", &self.tags);
        }
    }
}
