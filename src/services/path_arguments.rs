//! Turns the paths that a caller gives into paths from the top of the repository.

use std::path::Path;

use crate::model::record::split_commas;
use crate::model::text::quoted;
use crate::model::{Error, Result};
use crate::operation::context::Context;
use crate::plan::paths::{bare, looks_like_file, parts};
use crate::plan::pattern;

pub fn from_top(cx: &Context, given: &[String]) -> Result<Vec<String>> {
    let real = |path: &Path| path.canonicalize().unwrap_or(path.to_owned());
    let here = real(&cx.resolve(".".as_ref()));
    let top = cx.repo().worktree().map_or(here.clone(), real);
    let exists = |text: &str| top.join(text).exists() || here.join(text).exists();
    let mut paths = Vec::new();
    for text in given {
        let items =
            if !text.is_empty() && exists(text) { vec![text.clone()] } else { split_commas(text) };
        for item in items {
            let at_home = item
                .strip_prefix("~/")
                .zip(std::env::home_dir())
                .map(|(rest, home)| home.join(rest));
            let item = at_home.map_or(item.clone(), |path| path.display().to_string());
            let path = one(if exists(&item) { &item } else { bare(&item) }, &top, &here)?;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    // A real file's name need not be a sound glob.
    let checked = |path: &String| if exists(path) { String::new() } else { path.clone() };
    pattern::check(&paths.iter().map(checked).collect::<Vec<_>>())?;
    Ok(paths)
}

/// A relative path is from the top, unless it can only be meant from `here`.
fn one(text: &str, top: &Path, here: &Path) -> Result<String> {
    let first_name = text.split('/').next().unwrap_or_default();
    let is_from_here = text.starts_with("../")
        || (here != top && (text == "." || text.starts_with("./")))
        || (here != top
            && !top.join(first_name).exists()
            && (first_name == text || here.join(first_name).exists()));
    let mut path = text.to_owned();
    if is_from_here || text.starts_with('/') {
        let whole = here.join(text);
        let whole = whole.canonicalize().ok().filter(|real| real.starts_with(top)).unwrap_or(whole);
        let whole = format!("/{}", parts(&whole.to_string_lossy()).join("/"));
        let first = parts(text).first().map(|name| top.join(name));
        path = match Path::new(&whole).strip_prefix(top) {
            Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
            Ok(inside) => inside.to_string_lossy().into_owned(),
            // As in .gitignore, `/src` may mean the top's `src`.
            Err(_)
                if !is_from_here
                    && (first.is_some_and(|first| first.exists()) || !has_real_start(text)) =>
            {
                text.trim_start_matches('/').to_owned()
            }
            Err(_) => {
                return Err(Error::invalid(format!("{} is outside this worktree", quoted(text)))
                    .fix("give the path from the top of the repository"));
            }
        };
    }
    let name = path.rsplit('/').next().unwrap_or_default();
    if looks_like_file(name) && top.join(&path).is_dir() {
        path.push('/');
    }
    Ok(path)
}

/// Whether an absolute path starts in a folder of this machine.
fn has_real_start(path: &str) -> bool {
    parts(path).first().is_some_and(|name| Path::new("/").join(name).exists())
}
