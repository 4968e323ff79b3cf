//! The pages' templates, styles and scripts, which are built into the binary.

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

type Files = &'static [(&'static str, &'static str)];

const PAGES: Files = files!("site": "base.html", "parts.html", "index.html", "artifact.html",
    "discussion.html", "history.html", "board.html", "timeline.html", "age.js");
const LIVE_PAGES: Files = files!("web": "forms.html", "desk.html", "inbox.html", "edit.html",
    "new.html", "changes.html", "code.html", "error.html");

pub const ASSETS: Files = files!("site": "site.css", "document.css", "timeline.css", "common.js",
    "index.js", "search.js", "document.js", "board.js", "chart.js", "timeline.js");
pub const LIVE_ASSETS: Files =
    files!("web": "live.css", "live.js", "forms.js", "quoting.js", "reading.js", "editor.js");

/// Where a page is, which says how it finds its styles, its scripts and the other pages.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// It carries all that it needs.
    Alone,
    Top,
    AmongArtifacts,
    InAnotherFolder,
}

impl Place {
    fn way_to_top(self) -> Option<&'static str> {
        match self {
            Self::Alone => None,
            Self::Top => Some("."),
            Self::AmongArtifacts | Self::InAnotherFolder => Some(".."),
        }
    }

    pub fn way_to_artifacts(self) -> &'static str {
        match self {
            Self::Alone | Self::Top => "artifacts/",
            Self::AmongArtifacts => "",
            Self::InAnotherFolder => "../artifacts/",
        }
    }
}

/// What the frame of a page that is served has besides.
#[derive(Serialize)]
pub struct Live {
    pub me: Agent,
    /// Changes whenever any page would.
    pub version: String,
    pub sequence: u64,
    /// Tells this ledger's unsent texts from another's, in the browser's storage.
    pub ledger: String,
}

/// How old the pages' contents are.
#[derive(Clone, Copy, Serialize)]
pub struct Age {
    /// None if nobody knows.
    pub as_of: Option<Time>,
    pub is_from_mirror: bool,
}

impl Age {
    /// That of what the context has just read.
    pub fn of(cx: &Context) -> Self {
        match cx.remarks.mirror() {
            Some(mirror) => Self { as_of: mirror.fetched_at, is_from_mirror: true },
            None => Self { as_of: Some(cx.now()), is_from_mirror: false },
        }
    }
}

pub struct Templates(Environment<'static>);

impl Templates {
    pub fn new(cx: &Context, live: Option<&Live>) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.add_global("project", cx.project());
        environment.add_global("age", Value::from(Serde(Age::of(cx))));
        environment.add_global("live", Value::from(Serde(live)));
        // A page that stands alone includes its assets.
        let more = if live.is_some() { LIVE_PAGES } else { ASSETS };
        for (name, source) in PAGES.iter().chain(more) {
            environment.add_template(name, source).map_err(Error::internal)?;
        }
        Ok(Self(environment))
    }

    pub fn render(&self, name: &str, place: Place, page: impl Serialize) -> Result<String> {
        let root = place.way_to_top();
        let artifacts = place.way_to_artifacts();
        let section = name.strip_suffix(".html");
        let page = Value::from(Serde(&page));
        let template = self.0.get_template(name).map_err(Error::internal)?;
        template.render(context! { root, artifacts, section, page }).map_err(Error::internal)
    }
}
