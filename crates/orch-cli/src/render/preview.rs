//! What a review would send.

use std::collections::HashSet;

use orch_core::review::Coverage;
use orch_engine::review::Preview;

use super::review::file_row;
use crate::ui::{
    Page,
    style::{FAINT, UNSURE, paint},
    words::{amount, count},
};

pub(crate) fn preview(page: &mut Page, preview: &Preview) {
    let sent: HashSet<_> = preview.parts.iter().flat_map(|part| &part.paths).collect();
    if !preview.files.is_empty() {
        page.heading("Files").table(
            "  ",
            preview.files.iter().map(|file| {
                let [name, size, remark] = file_row(file);
                let is_kept = file.coverage == Coverage::Reviewed && !sent.contains(&file.path);
                [
                    name,
                    size,
                    if is_kept { paint(FAINT, "unchanged since the last review") } else { remark },
                ]
            }),
        );
    }
    if preview.parts.len() > 1 {
        page.heading("Parts").table(
            "  ",
            (1..).zip(&preview.parts).map(|(number, part)| {
                [format!("{number}"), count(part.paths.len(), "file"), bytes(part.prompt_bytes)]
            }),
        );
    }
    page.gap();
    for warning in &preview.warnings {
        page.prose(&format!("{} ", paint(UNSURE, "warning:")), &warning.message);
    }
    page.prose("", &format!(
        "This would make {}, with {} of prompts for {} of diff. Leave out --dry-run to go ahead.",
        count(preview.calls, "call"),
        bytes(preview.prompt_bytes),
        bytes(preview.diff_bytes),
    ));
}

fn bytes(number: usize) -> String {
    format!("{}B", amount(number as u64))
}
