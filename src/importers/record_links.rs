//! Points the Markdown links between a source's records at the artifacts that they become.

use std::collections::HashMap;

use super::file_names::{page_name, page_path};
use crate::model::layout;
use crate::plan::markdown_links;

/// The files of a source's records, each with the path of its artifact.
pub struct RecordFiles<'r> {
    /// The source's folder, as a path from the top of its repository.
    folder: &'r str,
    /// The parts of each file's path from the top of the repository, and its artifact's path, by
    /// the file's name.
    by_name: HashMap<&'r str, Vec<(Vec<&'r str>, &'r str)>>,
}

impl<'r> RecordFiles<'r> {
    /// Makes the table from pairs of a record's file in `folder` and its artifact's path.
    pub fn new(folder: &'r str, files: impl Iterator<Item = (&'r str, &'r str)>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (file, artifact) in files {
            let path = parts(folder).chain(parts(page_path(file))).collect();
            by_name.entry(page_name(file)).or_default().push((path, artifact));
        }
        Self { folder, by_name }
    }

    /// Returns the `body` of the record in `file`, with each link to another record changed to lead
    /// to that record's artifact.
    pub fn redirect_links(&self, file: &str, body: &str) -> String {
        markdown_links::redirect(body, |target| {
            let path = self.artifact_at(file, &target.file().filter(|_| !target.is_picture)?)?;
            let section = target.address.split_once('#');
            let section = section.map(|(_, name)| format!("#{}", name.replace(' ', "-")));
            Some(format!("../{}{}", layout::without_root(path), section.unwrap_or_default()))
        })
    }

    /// Returns the artifact that a link in the file `from` leads to. The link may start at that
    /// file, at the top of the repository, or at the top of a site that publishes the records.
    fn artifact_at(&self, from: &str, link: &str) -> Option<&'r str> {
        let candidates = self.by_name.get(page_name(link))?;
        let mut beside: Vec<&str> = parts(self.folder).chain(parts(from)).collect();
        beside.pop();
        for part in parts(page_path(link)) {
            match part {
                ".." => _ = beside.pop(),
                name => beside.push(name),
            }
        }
        if let Some((_, artifact)) = candidates.iter().find(|(path, _)| *path == beside) {
            return Some(artifact);
        }
        let named: Vec<&str> = parts(page_path(link)).filter(|part| *part != "..").collect();
        // A name such as `api.md` says too little by itself.
        let is_telling = named.len() > 1 || page_name(link).contains(char::is_numeric);
        let mut fitting = candidates
            .iter()
            .filter(|(path, _)| is_telling && (path.ends_with(&named) || named.ends_with(path)));
        fitting.next().filter(|_| fitting.next().is_none()).map(|(_, artifact)| *artifact)
    }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !["", "."].contains(part))
}
