//! Turns the paths that a caller gives into paths relative to the root of the worktree.

use std::path::Path;

use crate::model::record::split_commas;
use crate::model::text::quoted;
use crate::model::{Error, Result};
use crate::operation::context::Context;
use crate::plan::paths::{bare_path, looks_like_file, segments};
use crate::plan::pattern;

/// Returns the path arguments relative to the root of the worktree, without duplicates. An argument
/// may be a list with commas, and may start with `~/`. Fails on a path outside the worktree, or an
/// invalid glob.
pub fn relative_to_root(cx: &Context, arguments: &[String]) -> Result<Vec<String>> {
    let real = |path: &Path| path.canonicalize().unwrap_or(path.to_owned());
    let current_dir = real(&cx.resolve_path(".".as_ref()));
    let root = cx.repo().worktree().map_or(current_dir.clone(), real);
    let exists = |text: &str| root.join(text).exists() || current_dir.join(text).exists();
    let mut paths = Vec::new();
    for text in arguments {
        let items =
            if !text.is_empty() && exists(text) { vec![text.clone()] } else { split_commas(text) };
        for item in items {
            let item = match item.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest).display().to_string(),
                None => item,
            };
            let path = resolve_path(
                if exists(&item) { &item } else { bare_path(&item) },
                &root,
                &current_dir,
            )?;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    // The name of a file that exists need not be a valid glob.
    let to_check = |path: &String| if exists(path) { String::new() } else { path.clone() };
    pattern::check(&paths.iter().map(to_check).collect::<Vec<_>>())?;
    Ok(paths)
}

/// Returns one path relative to the worktree's `root`. A relative path is taken to start at the
/// root, unless it can only be meant from `current_dir`. A folder whose name looks like a file's
/// gets a trailing slash.
fn resolve_path(text: &str, root: &Path, current_dir: &Path) -> Result<String> {
    let first_name = text.split('/').next().unwrap_or_default();
    let is_from_current_dir = text.starts_with("../")
        || (current_dir != root && (text == "." || text.starts_with("./")))
        || (current_dir != root
            && !root.join(first_name).exists()
            && (first_name == text || current_dir.join(first_name).exists()));
    let mut path = text.to_owned();
    if is_from_current_dir || text.starts_with('/') {
        let absolute = current_dir.join(text);
        let absolute =
            absolute.canonicalize().ok().filter(|real| real.starts_with(root)).unwrap_or(absolute);
        let absolute = format!("/{}", segments(&absolute.to_string_lossy()).join("/"));
        let first = segments(text).first().map(|name| root.join(name));
        path = match Path::new(&absolute).strip_prefix(root) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) => inside.to_string_lossy().into_owned(),
            // As in .gitignore, `/src` may mean the `src` at the root of the worktree.
            Err(_)
                if !is_from_current_dir
                    && (first.is_some_and(|first| first.exists())
                        || !starts_in_existing_folder(text)) =>
            {
                text.trim_start_matches('/').to_owned()
            }
            Err(_) => {
                return Err(Error::invalid(format!("{} is outside this worktree", quoted(text)))
                    .fix("give the path from the root of the repository"));
            }
        };
    }
    let name = path.rsplit('/').next().unwrap_or_default();
    if looks_like_file(name) && root.join(&path).is_dir() {
        path.push('/');
    }
    Ok(path)
}

/// Whether the first component of an absolute path exists on this machine.
fn starts_in_existing_folder(path: &str) -> bool {
    segments(path).first().is_some_and(|name| Path::new("/").join(name).exists())
}
