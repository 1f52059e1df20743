//! How full a node is, roughly. Ranking reads this of every feasible node, so it is small and needs no division.

use super::{Amounts, NodeUsage};

/// For CPU and for memory. All are percentages of what is allocatable, and are 0 if that is nothing.
#[derive(Clone, Copy, Default)]
pub struct NodeLoad {
    /// What one millicore is, and one byte.
    unit: [f32; 2],
    pub requested: [f32; 2],
    pub non_zero_requested: [f32; 2],
}

impl NodeLoad {
    pub fn of(usage: &NodeUsage) -> Self {
        let unit = usage.allocatable.cpu_and_memory().map(|whole| if whole > 0 { 100.0 / whole as f64 } else { 0.0 });
        let percent = |used: Amounts| [used.cpu as f64 * unit[0], used.memory as f64 * unit[1]].map(|it| it as f32);
        Self {
            unit: unit.map(|it| it as f32),
            requested: percent(usage.requested),
            non_zero_requested: percent(usage.non_zero_requested),
        }
    }

    #[inline]
    pub fn has_both_resources(&self) -> bool {
        self.unit[0] > 0.0 && self.unit[1] > 0.0
    }

    /// One of its percentages with a pod's amounts added, up to 100.
    #[inline]
    pub fn with(&self, percent: [f32; 2], pod: [f32; 2]) -> [f32; 2] {
        // `f32::min` would spend several instructions on NaN.
        let capped = |sum| if sum < 100.0 { sum } else { 100.0 };
        [capped(percent[0] + pod[0] * self.unit[0]), capped(percent[1] + pod[1] * self.unit[1])]
    }
}
