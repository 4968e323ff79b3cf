//! The ledger as web pages. Each file here gathers what one template shows.

pub mod artifact;
pub mod history;
pub mod imports;
pub mod index;
pub mod timeline;

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, Value, context};
use serde::Serialize;

use crate::model::{Error, Result, Time};

macro_rules! templates {
    ($($name:literal),+) => { [$(($name, include_str!(concat!("../../../../templates/site/", $name)))),+] };
}

const PAGES: [(&str, &str); 6] = templates!(
    "base.html",
    "parts.html",
    "index.html",
    "artifact.html",
    "board.html",
    "timeline.html"
);

pub const ASSETS: [(&str, &str); 6] =
    templates!("site.css", "timeline.css", "common.js", "index.js", "chart.js", "timeline.js");

/// Where a page is, which says how it finds its styles, its scripts and the other pages.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// It carries all that it needs.
    Alone,
    Top,
    InFolder,
}

pub struct Templates(Environment<'static>);

impl Templates {
    pub fn new(project: String, now: Time) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.add_global("project", project);
        environment.add_global("now", now.to_string());
        for (name, source) in PAGES.into_iter().chain(ASSETS) {
            environment.add_template(name, source).map_err(Error::internal)?;
        }
        Ok(Self(environment))
    }

    pub fn render(&self, name: &str, place: Place, page: impl Serialize) -> Result<String> {
        let root = match place {
            Place::Alone => None,
            Place::Top => Some("."),
            Place::InFolder => Some(".."),
        };
        let (section, page) = (name.strip_suffix(".html"), Value::from(Serde(&page)));
        let template = self.0.get_template(name).map_err(Error::internal)?;
        template.render(context! { root, section, page }).map_err(Error::internal)
    }
}
