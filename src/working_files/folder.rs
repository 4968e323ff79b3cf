//! Lists and reads the files in a folder that is laid out like `.forgeplan/`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use crate::model::document::MAX_FILE_BYTES;
use crate::model::layout::{self, CLAIMS, Files, is_markdown};
use crate::model::text::decode;
use crate::model::{Error, Id, Kind, Result, bundle};

/// Reads a file, or returns `None` if there is none. Of a file over the size limit it reads only
/// enough for the caller to refuse it.
pub fn read_file(path: &Path) -> io::Result<Option<Vec<u8>>> {
    read_up_to(path, MAX_FILE_BYTES)
}

/// Reads a file as `read_file` does, with another size limit.
pub fn read_up_to(path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let enough = limit as u64 + 1;
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(enough) as usize);
    file.take(enough).read_to_end(&mut bytes).map(|_| Some(bytes))
}

/// Reads every file under a folder, by its path from there. Hidden files and symbolic links are
/// left out.
pub fn read_all(root: &Path) -> io::Result<Files> {
    let mut files = Files::new();
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            match entry.file_type()? {
                _ if name.starts_with('.') => {}
                kind if kind.is_dir() => pending.push(format!("{folder}{name}/")),
                kind if kind.is_file() => {
                    _ = files.insert(format!("{folder}{name}"), fs::read(entry.path())?)
                }
                _ => {}
            }
        }
    }
    Ok(files)
}

/// Reads the text of any tool's export, and refuses one that is over the size limit.
pub fn read_export(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(bundle::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::unusable_file(format_args!("read {}", path.display()), error))?;
    if bytes.len() > bundle::MAX_BYTES {
        return Err(Error::invalid(format!("{} is over the limit of 100 MiB", path.display())));
    }
    decode(&bytes).map(String::from).map_err(|error| error.within(path.display()))
}

/// Returns the ledger paths of the files in the direct subfolders of `root`, in order. Hidden files
/// and symbolic links are left out.
pub fn files_in(root: &Path) -> Vec<String> {
    let names = |dir: &Path, wanted: fn(&fs::FileType) -> bool| {
        (fs::read_dir(dir).into_iter().flatten().flatten())
            .filter(move |entry| entry.file_type().is_ok_and(|kind| wanted(&kind)))
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|name| !name.starts_with('.'))
    };
    let mut paths: Vec<String> = names(root, fs::FileType::is_dir)
        .flat_map(|folder| {
            names(&root.join(&folder), fs::FileType::is_file)
                .map(move |name| layout::path(&folder, &name))
        })
        .collect();
    paths.sort();
    paths
}

/// Whether a file is meant to be an artifact, well-formed or not. That is so if it is named after
/// an ID in a kind's folder, or if its header has an ID. A README is neither.
pub fn is_artifact(file: &Path, path: &str) -> bool {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let folder = parts.next().unwrap_or_default();
    if folder == CLAIMS || folder == "trash" || !name.to_lowercase().ends_with(".md") {
        return false;
    }
    let has_id = || {
        let bytes = read_file(file).ok().flatten().unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        let mut lines = text.trim_start_matches('\u{feff}').trim_start().lines().map(str::trim_end);
        lines.next() == Some("---")
            && lines.take_while(|line| *line != "---").any(|line| line.starts_with("id:"))
    };
    (Kind::ALL.iter().any(|kind| kind.folder() == folder) && Id::leading(name).is_some())
        || has_id()
}

/// Returns the relative path of every Markdown file, and every symbolic link to a folder, under
/// `root`. Hidden folders and the trash are left out.
pub fn markdown_under(root: &Path) -> Vec<String> {
    let mut paths = paths_under(root, |path, name| !name.starts_with('.') && path != "trash");
    paths.retain(|path| is_markdown(path) || root.join(path).is_dir());
    paths
}

/// Returns the relative paths of the files and symbolic links under `root`, in order. It descends
/// into a folder only if `enters` accepts the folder's path and name.
pub fn paths_under(root: &Path, enters: fn(&str, &str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(root.join(&folder)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{folder}{name}");
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                found.push(path);
            } else if enters(&path, &name) {
                pending.push(path + "/");
            }
        }
    }
    found.sort();
    found
}
