//! What the workloads cost in each variant.

use crate::process::Cost;
use crate::variant::Variant;

pub struct Results {
    /// The plain build is first.
    pub variants: Vec<Variant>,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub name: &'static str,
    /// The name for readers of the documentation.
    pub title: &'static str,
    /// One for each variant.
    pub costs: Vec<Cost>,
}

#[derive(Clone, Copy)]
pub enum Quantity {
    /// In seconds.
    Cpu,
    /// In bytes.
    Memory,
}

impl Quantity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Memory => "memory",
        }
    }
}

impl Results {
    /// One for each workload, if `variant` was measured.
    pub fn figures(&self, variant: Variant, quantity: Quantity) -> Option<Vec<f64>> {
        let at = self.variants.iter().position(|&measured| measured == variant)?;
        let figure = |row: &Row| match quantity {
            Quantity::Cpu => row.costs[at].cpu.as_secs_f64(),
            Quantity::Memory => row.costs[at].peak_bytes as f64,
        };
        Some(self.rows.iter().map(figure).collect())
    }

    /// One for each workload, if both variants were measured.
    pub fn ratios(&self, variant: Variant, base: Variant, quantity: Quantity) -> Option<Vec<f64>> {
        let pairs = self.figures(variant, quantity)?.into_iter().zip(self.figures(base, quantity)?);
        Some(pairs.map(|(figure, base)| figure / base).collect())
    }

    /// The geometric mean of `ratios`.
    pub fn mean(&self, variant: Variant, base: Variant, quantity: Quantity) -> Option<f64> {
        let ratios = self.ratios(variant, base, quantity)?;
        Some((ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp())
    }

    /// The ratio to the plain build for each workload, and last their geometric mean.
    pub fn over_plain(&self, variant: Variant, quantity: Quantity) -> Option<Vec<f64>> {
        let mut ratios = self.ratios(variant, Variant::Plain, quantity)?;
        ratios.extend(self.mean(variant, Variant::Plain, quantity));
        Some(ratios)
    }

    /// The readers' names for the values of `over_plain`.
    pub fn titles(&self) -> impl Iterator<Item = &'static str> {
        self.rows.iter().map(|row| row.title).chain(["Geometric mean"])
    }

    /// Takes seconds and mebibytes, for the first workloads of the list.
    #[cfg(test)]
    pub fn made_up<const N: usize>(variants: [Variant; N], rows: &[[(f64, u64); N]]) -> Self {
        let cost = |(seconds, mebibytes): (f64, u64)| Cost {
            cpu: std::time::Duration::from_secs_f64(seconds),
            peak_bytes: mebibytes << 20,
        };
        let rows = crate::workloads::WORKLOADS.iter().zip(rows);
        let rows = rows.map(|(workload, costs)| Row {
            name: workload.name,
            title: workload.title,
            costs: costs.map(cost).into(),
        });
        Self { variants: variants.into(), rows: rows.collect() }
    }
}
