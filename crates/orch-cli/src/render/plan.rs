//! A plan, for a person to approve.

use orch_core::{plan::Plan, text::terminal_line};

use crate::ui::{
    Page,
    style::{FAINT, LITERAL, STRONG, paint},
    words::{self, count},
};

pub(super) fn plan(page: &mut Page, plan: &Plan) {
    page.heading(&format!("Plan: {}", count(plan.tasks.len(), "task")));
    for task in &plan.tasks {
        let title = paint(STRONG, terminal_line(task.title.as_deref().unwrap_or_default()));
        let colon = if title.is_empty() { "" } else { ": " };
        page.gap().wrapped(&format!("  {}{colon}", paint(LITERAL, &task.id)), &title);
        page.prose("    ", &task.prompt);
        let facts = [
            ("paths", task.paths.join(", ")),
            ("after", words::list(task.after.iter().map(ToString::to_string))),
            ("agent", task.agent.clone().unwrap_or_default()),
        ];
        for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            page.prose(&paint(FAINT, format!("    {name}: ")), value);
        }
    }
}
