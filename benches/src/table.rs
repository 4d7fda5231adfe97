//! Tables in Markdown, printed a row at a time.

use crate::measure::Cost;

pub(crate) fn header(titles: &[&str]) {
    println!();
    row(titles);
    println!("|{}", "---|".repeat(titles.len()));
}

pub(crate) fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

/// Starts a table of [`Comparison`]s.
pub(crate) fn comparisons() {
    header(&["Work", "orch", "Beside", "Ratio", "Target"]);
}

/// One quantity, of orch and of a rival.
#[must_use]
pub(crate) struct Comparison {
    shown: [String; 2],
    ratio: f64,
}

impl Comparison {
    pub(crate) fn time(orch: Cost, rival: Cost) -> Self {
        Self { shown: [orch.time(), rival.time()], ratio: orch.seconds / rival.seconds }
    }

    pub(crate) fn memory(orch: Cost, rival: Cost) -> Self {
        Self { shown: [orch.memory(), rival.memory()], ratio: orch.mib / rival.mib }
    }

    pub(crate) fn numbers(orch: f64, rival: f64) -> Self {
        Self { shown: [orch, rival].map(|it| format!("{it:.2}")), ratio: orch / rival }
    }

    /// Prints the row. `target` is the highest ratio that is good enough.
    pub(crate) fn print(self, work: &str, rival: &str, target: impl Into<Option<f64>>) {
        let Self { shown: [ours, theirs], ratio } = self;
        let verdict = |most| format!("{most:.2}: {}", if ratio <= most { "met" } else { "missed" });
        let target = target.into().map(verdict).unwrap_or_default();
        row(&[work, &ours, &format!("{rival}: {theirs}"), &format!("{ratio:.2}"), &target]);
    }
}

/// Starts a table of [`growth`] rows.
pub(crate) fn growths() {
    header(&["Work", "Size", "Cost", "At ten times the size", "Time grows by"]);
}

/// Prints a row for each piece of `work`, whose costs at a size `measure` gives.
pub(crate) fn growth<const N: usize>(
    work: [&str; N],
    size: usize,
    unit: &str,
    measure: impl Fn(usize) -> [Cost; N],
) {
    let (usual, large) = (measure(size), measure(size * 10));
    for (work, (usual, large)) in work.into_iter().zip(usual.into_iter().zip(large)) {
        let factor = format!("{:.1}", large.seconds / usual.seconds);
        row(&[work, &format!("{size} {unit}"), &usual.to_string(), &large.to_string(), &factor]);
    }
}
