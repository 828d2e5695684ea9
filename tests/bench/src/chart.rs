//! CPU time over the plain build's, as an SVG bar chart.
//!
//! The scale is linear and starts at zero, so lengths compare truly. It is fitted to CoreTrace and
//! AddressSanitizer, which Valgrind's bars would dwarf; a longer bar is drawn broken, and every bar
//! carries its figure. There is no background, and the colours suit light and dark pages alike.

use crate::results::{Quantity, Results};
use crate::table::Unit;
use crate::variant::Variant::{self, *};

const SERIES: [(Variant, &str); 5] = [
    (Plain, "#a0a8b0"),
    (Coretrace, "#1f77d0"),
    (Aggressive, "#62b8e8"),
    (Asan, "#e08a1e"),
    (Valgrind, "#b86aa8"),
];
const INK: &str = "#727c87";

// In pixels.
const WIDTH: f64 = 800.0;
const PLOT_LEFT: f64 = 145.0;
const PLOT_WIDTH: f64 = 575.0;
const PLOT_TOP: f64 = 76.0;
const BAR_PITCH: f64 = 12.0;
const GROUP_GAP: f64 = 14.0;

const HEADING: &str = "CPU time over the plain build's; shorter is better";

struct Series {
    variant: Variant,
    colour: &'static str,
    ratios: Vec<f64>,
}

pub fn render(results: &Results) -> String {
    let measured = SERIES.iter().filter_map(|&(variant, colour)| {
        Some(Series { variant, colour, ratios: results.over_plain(variant, Quantity::Cpu)? })
    });
    let series: Vec<_> = measured.collect();
    let fitted = series.iter().filter(|series| matches!(series.variant, Coretrace | Asan));
    let axis_end =
        fitted.flat_map(|series| &series.ratios).fold(1.0, |a, &b| b.max(a)).ceil() + 1.0;
    let group_pitch = series.len() as f64 * BAR_PITCH + GROUP_GAP;
    let height = PLOT_TOP + results.titles().count() as f64 * group_pitch;

    let mut elements = vec![
        format!("<title>{HEADING}</title>"),
        text(PLOT_LEFT, 18.0, r#"font-size="15" font-weight="bold""#, HEADING),
    ];
    elements.extend(legend(&series));
    elements.extend(axis(axis_end, height - GROUP_GAP / 2.0));
    for (group, title) in results.titles().enumerate() {
        let top = PLOT_TOP + group as f64 * group_pitch;
        let weight = if group == results.rows.len() { "bold" } else { "normal" };
        let style = format!(r#"text-anchor="end" font-weight="{weight}""#);
        elements.push(text(PLOT_LEFT - 8.0, top + group_pitch / 2.0 - 3.0, &style, title));
        for (at, series) in series.iter().enumerate() {
            let y = top + at as f64 * BAR_PITCH;
            elements.extend(bar(y, series.ratios[group], axis_end, series.colour));
        }
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"13\" \
         fill=\"{INK}\">\n{}\n</svg>\n",
        elements.join("\n")
    )
}

fn legend(series: &[Series]) -> Vec<String> {
    let mut elements = Vec::new();
    let mut x = PLOT_LEFT;
    for Series { variant, colour, .. } in series {
        elements.push(rectangle(x, 32.0, 11.0, colour));
        elements.push(text(x + 16.0, 42.0, "", variant.title()));
        x += 36.0 + 7.5 * variant.title().len() as f64;
    }
    elements
}

fn axis(end: f64, bottom: f64) -> impl Iterator<Item = String> {
    (0..=end as usize).step_by((end / 10.0).ceil() as usize).flat_map(move |tick| {
        let (x, top) = (PLOT_LEFT + PLOT_WIDTH * tick as f64 / end, PLOT_TOP - 6.0);
        [
            format!(r#"<path d="M{x:.1} {top}V{bottom}" stroke="{INK}" opacity="0.25"/>"#),
            text(x, top - 4.0, r#"text-anchor="middle" font-size="11""#, &format!("{tick}x")),
        ]
    })
}

fn bar(y: f64, ratio: f64, axis_end: f64, colour: &str) -> Vec<String> {
    let mut end = PLOT_LEFT + PLOT_WIDTH * (ratio / axis_end).min(1.0);
    let mut elements = vec![rectangle(PLOT_LEFT, y, end - PLOT_LEFT, colour)];
    if ratio > axis_end {
        for _ in 0..3 {
            elements.push(rectangle(end + 3.0, y, 4.0, colour));
            end += 7.0;
        }
    }
    elements.push(text(end + 4.0, y + 9.5, r#"font-size="11""#, &Unit::Ratio.show(ratio)));
    elements
}

fn rectangle(x: f64, y: f64, width: f64, colour: &str) -> String {
    let height = BAR_PITCH - 1.0;
    format!(r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{height}" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y}" {attributes}>{content}</text>"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_to_scale_until_the_axis_ends() {
        let rows = [[(1.0, 1), (4.0, 1), (2.0, 1), (30.0, 1)]];
        let svg = render(&Results::made_up([Plain, Asan, Coretrace, Valgrind], &rows));
        let has_bar = |share: f64, series: usize| {
            let (width, colour) = (PLOT_WIDTH * share, SERIES[series].1);
            svg.contains(&format!(r#"width="{width:.1}" height="11" fill="{colour}""#))
        };
        assert!(has_bar(0.2, 0) && has_bar(0.4, 1) && has_bar(0.8, 3) && has_bar(1.0, 4), "{svg}");
        assert_eq!(svg.matches(">30.00x<").count(), 2, "the workload and the mean: {svg}");
        assert!(!svg.contains(Aggressive.title()), "it was not measured: {svg}");
    }
}
