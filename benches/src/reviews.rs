//! A review, beside open-code-review and beside `git diff`.

use crate::{
    inputs,
    measure::{Run, side_by_side},
    peers::{self, Model},
    stage::Stage,
    table::{self, Comparison},
};

pub(crate) fn run() {
    table::comparisons();
    for (lines, time_target, bytes_target) in
        [(50, 0.5, 1.0), (2_000, 0.5, 0.5), (20_000, 0.1, 0.5)]
    {
        let mut stage = Stage::empty().import(&inputs::change(lines), "feature");
        let model = Model::serving(&mut stage);
        let diff = || stage.program("git", "diff main feature");
        let diff_bytes = diff().output().len() as f64;
        // These two runs also warm the caches.
        let [our_bytes, their_bytes] = [review(&stage), peers::ocr(&stage)].map(|run| {
            run.output();
            model.take_bytes() as f64 / diff_bytes
        });
        let [orch, ocr, bare_ocr, git] = side_by_side(
            7,
            [
                &|| review(&stage).cost(),
                &|| peers::ocr(&stage).cost(),
                &|| peers::bare_ocr(&stage).cost(),
                &|| diff().time(),
            ],
        );

        let work = |quantity| format!("Review of {lines} lines: {quantity}");
        Comparison::time(orch, ocr).print(&work("time"), "ocr", time_target);
        Comparison::time(orch, bare_ocr).print(&work("time"), "ocr without Node", None);
        Comparison::time(orch, git).print(&work("time"), "`git diff`", None);
        Comparison::memory(orch, ocr).print(&work("memory"), "ocr", 1.0 / 3.0);
        let bytes = Comparison::numbers(our_bytes, their_bytes);
        bytes.print(&work("bytes sent over diff bytes"), "ocr", bytes_target);
    }
}

/// A review of `feature` that takes nothing over from an earlier one.
pub(crate) fn review(stage: &Stage) -> Run {
    stage.orch("review main..feature --full --format json").says(r#""recommendation": "approve""#)
}
