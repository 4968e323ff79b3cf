//! ForgePlan 0.31's JSON export, which `export` writes and `import` reads.

use std::collections::HashMap;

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

    pub fn unpack(text: &str) -> Result<Vec<Artifact>> {
        let bundle: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::invalid(format!("this is not a ForgePlan export: {error}")))?;
        let mut links: HashMap<Id, Vec<Link>> = HashMap::new();
        for Edge { source, target, relation } in bundle.relations {
            links
                .entry(source)
                .or_default()
                .push(Link { target, relation: relation.unwrap_or(Relation::Informs.into()) });
        }
        let unpack = |packed: &Packed| {
            let mut artifact = packed.unpack()?;
            for link in links.get(artifact.id()).into_iter().flatten() {
                artifact.add_link(link)?;
            }
            artifact.check_values(None)?;
            Ok(artifact)
        };
        bundle
            .artifacts
            .iter()
            .map(|packed| {
                unpack(packed)
                    .map_err(|error: Error| error.within(crate::model::text::quoted(&packed.id)))
            })
            .collect()
    }
}

impl Packed {
    fn unpack(&self) -> Result<Artifact> {
        let header = self
            .header
            .as_ref()
            .map(|header| Document::parse(format!("---\n{header}\n---\n").as_bytes()));
        let mut document = header.transpose()?.unwrap_or_default();
        let status =
            self.status.as_ref().and_then(|status| status.parse().ok()).unwrap_or(Status::Draft);
        let depth =
            self.depth.as_ref().and_then(|depth| depth.parse().ok()).unwrap_or(Depth::Standard);
        document.set("id", &self.id);
        document.set("status", status);
        document.set("depth", depth);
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
        document.set("tags", &self.tags);
        document.set_body(self.body.as_deref().unwrap_or_default())?;
        Artifact::new(layout::artifact_path(&Record::read(&document)?), document)
    }
}
