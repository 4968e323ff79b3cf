//! Renders the pages' templates. They are built into the binary, with the styles and scripts.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value, context};
use serde::Serialize;

use crate::model::{Agent, Error, Result, Time};
use crate::operation::context::Context;

macro_rules! files {
    ($folder:literal: $($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../templates/", $folder, "/", $name)))),+]
    };
}

type EmbeddedFiles = &'static [(&'static str, &'static str)];

const PAGES: EmbeddedFiles = files!("site": "base.html", "parts.html", "index.html", "artifact.html",
    "discussion.html", "history.html", "board.html", "timeline.html", "age.js");
const LIVE_PAGES: EmbeddedFiles = files!("web": "forms.html", "desk.html", "inbox.html", "edit.html",
    "new.html", "changes.html", "code.html", "error.html");

pub const ASSETS: EmbeddedFiles = files!("site": "site.css", "document.css", "timeline.css", "common.js",
    "index.js", "search.js", "document.js", "board.js", "chart.js", "timeline.js");
pub const LIVE_ASSETS: EmbeddedFiles =
    files!("web": "live.css", "live.js", "forms.js", "quoting.js", "reading.js", "editor.js");

/// The folder that a page is in, which decides the relative paths to its styles, its scripts and
/// the other pages.
#[derive(Clone, Copy, PartialEq)]
pub enum PageLocation {
    /// The page is a single file that includes all that it needs.
    Alone,
    Top,
    AmongArtifacts,
    InAnotherFolder,
}

impl PageLocation {
    /// Returns the relative path from the page to the site's root, if it is part of a site.
    fn path_to_root(self) -> Option<&'static str> {
        match self {
            Self::Alone => None,
            Self::Top => Some("."),
            Self::AmongArtifacts | Self::InAnotherFolder => Some(".."),
        }
    }

    /// Returns the prefix that leads from the page to the artifacts' pages.
    pub fn path_to_artifacts(self) -> &'static str {
        match self {
            Self::Alone | Self::Top => "artifacts/",
            Self::AmongArtifacts => "",
            Self::InAnotherFolder => "../artifacts/",
        }
    }
}

/// What every page needs when `web` serves it, as opposed to being a static file.
#[derive(Serialize)]
pub struct LiveContext {
    pub me: Agent,
    /// A value that changes whenever any page would.
    pub version: String,
    pub sequence: u64,
    /// A key that keeps this ledger's unsent texts apart from another's in the browser's storage.
    pub ledger: String,
}

/// How old the pages' contents are.
#[derive(Clone, Copy, Serialize)]
pub struct Age {
    /// When the contents were last known to be current, if that is known.
    pub as_of: Option<Time>,
    pub is_from_mirror: bool,
}

impl Age {
    /// Returns the age of the ledger that the context has just read.
    pub fn from_context(cx: &Context) -> Self {
        match cx.remarks.mirror() {
            Some(mirror) => Self { as_of: mirror.fetched_at, is_from_mirror: true },
            None => Self { as_of: Some(cx.now()), is_from_mirror: false },
        }
    }
}

/// The loaded templates, with the values that all pages share.
pub struct Templates(Environment<'static>);

impl Templates {
    /// Loads the templates for static pages or, with `live`, for served ones.
    pub fn new(cx: &Context, live: Option<&LiveContext>) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.add_global("project", cx.project_name());
        environment.add_global("age", Value::from(Serde(Age::from_context(cx))));
        environment.add_global("live", Value::from(Serde(live)));
        // A page that stands alone includes its assets.
        let more = if live.is_some() { LIVE_PAGES } else { ASSETS };
        for (name, source) in PAGES.iter().chain(more) {
            environment.add_template(name, source).map_err(Error::internal)?;
        }
        Ok(Self(environment))
    }

    /// Renders the template `name` with the data `page`, for a page at `place`.
    pub fn render(&self, name: &str, place: PageLocation, page: impl Serialize) -> Result<String> {
        let root = place.path_to_root();
        let artifacts = place.path_to_artifacts();
        let section = name.strip_suffix(".html");
        let page = Value::from(Serde(&page));
        let template = self.0.get_template(name).map_err(Error::internal)?;
        template.render(context! { root, artifacts, section, page }).map_err(Error::internal)
    }
}
