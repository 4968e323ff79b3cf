//! ForgePlan 0.31's JSON export, which `export` writes and `import` reads.

use super::lifecycle::NamedStatus;
use super::text::{one_line, quoted, sample};
use std::collections::HashMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{
    Artifact, Depth, Document, Error, Id, Link, Record, Relation, Result, Status, Word, layout,
};

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    #[serde(skip_deserializing)]
    pub version: u32,
    pub artifacts: Vec<Packed>,
    #[serde(default)]
    pub relations: Vec<Edge>,
}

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
}

#[derive(Serialize, Deserialize)]
pub struct Edge {
    source: Id,
    target: Id,
    relation: Option<Word<Relation>>,
}

pub struct Unpacked {
    pub artifact: Artifact,
    /// The status in the export's own word, such as `accepted`.
    pub status_as_given: Option<String>,
}

impl Bundle {
    pub fn add(&mut self, artifact: &Artifact, r_eff: f64) {
        let record = artifact.record();
        let edge = |link: &Link| Edge {
            source: record.id.clone(),
            target: link.target.clone(),
            relation: Some(link.relation.clone()),
        };
        self.relations.extend(record.links.iter().map(edge));
        self.artifacts.push(Packed {
            id: record.id.to_string(),
            kind: Some(record.kind_name().to_owned()),
            status: Some(record.status.to_string()),
            title: Some(record.title.clone()),
            body: Some(artifact.body().to_owned()),
            depth: Some(record.depth.to_string()),
            author: artifact.text("author"),
            parent_epic: artifact.text("parent_epic"),
            r_eff_score: Some(r_eff),
            valid_until: record.valid_until.map(|day| day.to_string()),
            created_at: artifact.text("created_at"),
            updated_at: artifact.text("updated_at"),
            tags: Some(record.tags.iter().map(ToString::to_string).collect()),
            header: Some(artifact.document().render_header()),
        });
    }

    /// Also returns what could not be taken as it was given.
    pub fn unpack(text: &str) -> Result<(Vec<Unpacked>, Vec<String>)> {
        let bundle: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::invalid(format!("this is not a ForgePlan export: {error}")))?;
        let mut links: HashMap<Id, Vec<Link>> = HashMap::new();
        for Edge { source, target, relation } in bundle.relations {
            links
                .entry(source)
                .or_default()
                .push(Link { target, relation: relation.unwrap_or(Relation::Informs.into()) });
        }
        let (mut artifacts, mut remarks) = (Vec::new(), Vec::new());
        for packed in &bundle.artifacts {
            let mut unpack = || {
                let mut artifact = packed.unpack(&mut remarks)?;
                for link in links.get(artifact.id()).into_iter().flatten() {
                    artifact.add_link(link)?;
                }
                artifact.check_values(None)?;
                Ok(artifact)
            };
            let artifact = unpack().map_err(|error: Error| error.within(quoted(&packed.id)))?;
            let status_as_given = packed.status.as_deref().map(one_line);
            artifacts.push(Unpacked { artifact, status_as_given });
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
    /// If not, the header's own spelling of them is kept.
    fn has_other_tags(&self, document: &Document) -> bool {
        let in_header = Record::read(document).map(|record| record.tags).unwrap_or_default();
        !in_header.iter().map(|tag| tag.as_str()).eq(self.tags.iter().flatten())
    }

    /// A word that we do not know is kept under another key, and `default` stands in for it.
    fn put_word<T: FromStr + Serialize + Display>(
        &self,
        document: &mut Document,
        (key, given): (&str, &Option<String>),
        default: T,
    ) -> Option<String> {
        let given = given.as_deref().filter(|text| !text.trim().is_empty());
        let known = given.and_then(|text| text.parse::<T>().ok());
        document.set(key, known.as_ref().unwrap_or(&default));
        let unknown = given.filter(|_| known.is_none())?;
        document.set(&format!("imported_{key}"), unknown);
        let (id, unknown) = (one_line(&self.id), quoted(unknown));
        Some(format!(
            "{id}: the {key} {unknown} is unknown, so it is {default}; `imported_{key}` keeps the word"
        ))
    }

    fn unpack(&self, remarks: &mut Vec<String>) -> Result<Artifact> {
        let header = self
            .header
            .as_ref()
            .map(|header| Document::parse(format!("---\n{header}\n---\n").as_bytes()));
        let mut document = header.transpose()?.unwrap_or_default();
        document.set("id", &self.id);
        remarks.extend(self.put_word(&mut document, ("status", &self.status), Status::Draft));
        if self.status.as_ref().is_some_and(|name| name.parse().ok() == Some(NamedStatus::REJECTED))
        {
            document.set("rejected", true);
        }
        remarks.extend(self.put_word(&mut document, ("depth", &self.depth), Depth::Standard));
        let texts = [
            ("kind", &self.kind),
            ("title", &self.title),
            ("author", &self.author),
            ("parent_epic", &self.parent_epic),
            ("valid_until", &self.valid_until),
            ("created_at", &self.created_at),
            ("updated_at", &self.updated_at),
        ];
        for (key, text) in texts.into_iter().filter(|(_, text)| text.is_some()) {
            document.set(key, text);
        }
        if document.get("tags").is_none() || self.has_other_tags(&document) {
            document.set("tags", &self.tags);
        }
        document.set_body(self.body.as_deref().unwrap_or_default())?;
        Artifact::new(layout::artifact_path(&Record::read(&document)?), document)
    }
}
