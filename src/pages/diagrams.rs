//! Draws Mermaid diagrams as SVG, so that a page needs no script from elsewhere.

use std::time::Duration;

use merman::svg::{
    DeterministicTextMeasurer, MeasurementProfileId, RenderResourcePolicy, SvgPipeline,
    TextMeasurementPolicy, TextMeasurementProfile, TextMeasurementProfileIdentity, TextStyle,
};
use merman::{
    Engine, MermaidConfig, OperationControl, RenderOutput, RenderRequest, Renderer, SvgEnvironment,
    SvgRequest,
};
use serde_json::json;

/// The width of a letter, as a share of the font size. We cannot know the reader's fonts, but every
/// monospaced one is close to this.
const LETTER_WIDTH: f64 = 0.61;

/// Draws a diagram as SVG. Returns `None` if the code has a mistake, the kind of diagram is not
/// built in, or drawing takes too long.
pub fn draw(mermaid: &str, time_limit: Duration) -> Option<String> {
    let request = SvgRequest {
        environment: SvgEnvironment::deterministic()
            .with_resource_policy(RenderResourcePolicy::interactive())
            .with_text_measurement_policy(monospaced()?),
        // This pipeline writes labels as SVG text, which a box that is too small does not cut off.
        pipeline: Some(SvgPipeline::resvg_safe()),
        ..SvgRequest::default()
    };
    let control = OperationControl::new().with_deadline(time_limit);
    let renderer = Renderer::new().with_engine(Engine::new().with_site_config(style()));
    match renderer.render(RenderRequest::svg(mermaid, control, request)).ok()? {
        RenderOutput::Svg(svg) => with_own_size(svg?.svg()),
        _ => None,
    }
}

/// Returns the theme and the font of our diagrams.
fn style() -> MermaidConfig {
    let font = "Menlo, Consolas, monospace";
    MermaidConfig::from_value(json!({
        "theme": "neutral",
        "fontFamily": font,
        "themeVariables": { "fontFamily": font, "fontSize": "14px" },
        "gantt": { "axisFormat": "%b %d", "useWidth": 900 },
    }))
}

/// Gives an SVG its natural width. As drawn it asks for the whole width, which would blow up a
/// small diagram.
fn with_own_size(svg: &str) -> Option<String> {
    let (_, view_box) = svg.split_once("viewBox=\"")?;
    let width = view_box.split(' ').nth(2)?;
    Some(svg.replacen("width=\"100%\"", &format!("width=\"{width}\""), 1))
}

/// Returns the rule by which the renderer measures text: every letter has the same width.
fn monospaced() -> Option<TextMeasurementPolicy> {
    let width = |text: &str, style: &TextStyle| {
        console::measure_text_width(text) as f64 * LETTER_WIDTH * style.font_size
    };
    let measurer = DeterministicTextMeasurer::default().with_width_callback(width);
    let name = MeasurementProfileId::new("forgeplan.monospaced").ok()?;
    let identity = TextMeasurementProfileIdentity::new(name, "1").ok()?;
    Some(TextMeasurementPolicy::uniform(TextMeasurementProfile::new(identity, measurer)))
}
