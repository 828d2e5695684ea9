//! A few single measures, each set beside AddressSanitizer's.

use std::num::NonZeroU32;

use anyhow::Result;

use crate::bars::{self, Bar};
use crate::table::{self, Unit, column};
use crate::variant::Variant;

pub struct Measure {
    pub name: String,
    pub unit: Unit,
    /// One for each variant.
    pub figures: Vec<f64>,
    /// The bar, if there is one: the most that our figure may be, over AddressSanitizer's.
    pub most: Option<f64>,
}

/// For each of the `N` figures that `sample` gives, the least of each subject. The subjects take
/// turns, so that a busy spell on the machine slows them all alike.
pub fn least_of<Subject, const N: usize>(
    runs: NonZeroU32,
    subjects: &[Subject],
    sample: impl Fn(&Subject) -> Result<[f64; N]>,
) -> Result<[Vec<f64>; N]> {
    let mut least = [(); N].map(|()| vec![f64::INFINITY; subjects.len()]);
    for _ in 0..runs.get() {
        for (at, subject) in subjects.iter().enumerate() {
            for (least, figure) in least.iter_mut().zip(sample(subject)?) {
                least[at] = least[at].min(figure);
            }
        }
    }
    Ok(least)
}

/// The table of figures, then that of the bars.
pub fn render(variants: &[Variant], measures: &[Measure]) -> String {
    format!("{}\n\n{}", figures(variants, measures), bars::render(&bars(variants, measures)))
}

pub fn figures(variants: &[Variant], measures: &[Measure]) -> String {
    let mut columns = vec![column("measure", measures.iter().map(|measure| &measure.name))];
    for (at, variant) in variants.iter().enumerate() {
        columns.push(column(variant, measures.iter().map(|m| m.unit.show(m.figures[at]))));
        if let Some(asan) = asan_among(variants).filter(|_| variant.is_ours()) {
            let ratio = |m: &Measure| Unit::Ratio.show(m.figures[at] / m.figures[asan]);
            columns.push(column("over asan", measures.iter().map(ratio)));
        }
    }
    table::lay_out(&columns)
}

pub fn bars(variants: &[Variant], measures: &[Measure]) -> Vec<Bar> {
    let bar = |at: usize, measure: &Measure| {
        let ratio = measure.figures[at] / measure.figures[asan_among(variants)?];
        let name = format!("{}, over asan's", measure.name);
        Some(Bar::ratio_at_most(variants[at], name, ratio, measure.most?))
    };
    let ours = (0..variants.len()).filter(|&at| variants[at].is_our_default());
    ours.flat_map(|at| measures.iter().filter_map(move |measure| bar(at, measure))).collect()
}

fn asan_among(variants: &[Variant]) -> Option<usize> {
    variants.iter().position(|&variant| variant == Variant::Asan)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn subjects_take_turns_and_the_least_figures_count() -> Result<()> {
        let clock = Cell::new(0.0);
        let least = least_of(NonZeroU32::try_from(2)?, &[0.0, 100.0], |offset| {
            clock.set(clock.get() + 1.0);
            Ok([offset + clock.get(), offset - clock.get()])
        })?;
        assert_eq!(least, [[1.0, 102.0], [-3.0, 96.0]]);
        Ok(())
    }

    #[test]
    fn judges_each_runtime_where_there_is_a_bar() {
        let measure = |name: &str, most| Measure {
            name: name.to_owned(),
            unit: Unit::Seconds,
            figures: vec![4.0, 1.0, 3.0],
            most,
        };
        let variants = [Variant::Asan, Variant::Coretrace, Variant::Shared];
        let expected = "\
| measure |    asan | coretrace | over asan |  shared | over asan |
|--------:|--------:|----------:|----------:|--------:|----------:|
|       a | 4.000 s |   1.000 s |     0.25x | 3.000 s |     0.75x |
|       b | 4.000 s |   1.000 s |     0.25x | 3.000 s |     0.75x |

|   variant |        measure | figure |           bar | verdict |
|----------:|---------------:|-------:|--------------:|--------:|
| coretrace | a, over asan's |  0.25x | at most 0.50x |    held |
|    shared | a, over asan's |  0.75x | at most 0.50x |  missed |";
        assert_eq!(render(&variants, &[measure("a", Some(0.5)), measure("b", None)]), expected);
    }
}
