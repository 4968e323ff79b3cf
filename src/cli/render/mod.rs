//! How each outcome reads as text.

mod artifacts;
mod plan;
pub mod reading;
pub mod review;
mod setup;
mod thread;
pub mod work;

use super::page::Page;

pub trait Render {
    fn render(&self, page: &mut Page);

    /// Where ForgePlan 0.31's `--json` printed a bare array, scripts expect one.
    fn bare_json(&self) -> Option<String> {
        None
    }
}

/// `renders!(Type, |value, page| …)` is `impl Render` without the ceremony.
macro_rules! renders {
    ($type:ty, |$value:pat_param, $page:ident| $body:expr) => {
        impl $crate::cli::render::Render for $type {
            fn render(&self, $page: &mut $crate::cli::page::Page) {
                let $value = self;
                $body
            }
        }
    };
}
use renders;
