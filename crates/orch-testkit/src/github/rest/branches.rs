//! Branches, and the two kinds of rules on them.

use serde_json::{Value, json};

use super::ok;
use crate::github::call::{Answer, Refusal};
use crate::github::host::Rules;
use crate::github::json::{View, each, join, urls};

/// Of classic protection, this shows only the required checks.
pub(super) fn get(view: View, name: &str) -> Answer {
    let sha = view.repo.branches.get(name).ok_or_else(|| Refusal::new(404, "Branch not found"))?;
    let url = view.api(&format!("commits/{sha}"));
    let details = json!({
        "author": null, "committer": null, "comment_count": 0, "message": "", "url": url,
        "tree": {"sha": sha, "url": url},
    });
    let commit = json!({
        "sha": sha, "node_id": format!("C_{sha}"), "url": url, "commit": details, "parents": [],
        "author": {}, "committer": {},
    });
    let classic = view.repo.protection.get(name);
    let contexts = classic.map(|rules| &rules.checks[..]).unwrap_or_default();
    let checks: Vec<_> =
        contexts.iter().map(|name| json!({"context": name, "app_id": null})).collect();
    ok(json!({
        "name": name, "commit": join([commit, urls(&url, "comments html")]),
        "_links": each("html self", &*url), "protection_url": url,
        "protected": classic.is_some() || view.repo.rulesets.contains_key(name),
        "protection": {
            "enabled": classic.is_some(),
            "required_status_checks": {
                "enforcement_level": if classic.is_some() { "non_admins" } else { "off" },
                "contexts": contexts, "checks": checks,
            },
        },
    }))
}

pub(super) fn rules(view: View, name: &str) -> Answer {
    if view.repo.settings.free_plan {
        let message =
            "Upgrade to GitHub Pro or make this repository public to enable this feature.";
        return Err(Refusal::new(403, message));
    }
    let rules = view.repo.rulesets.get(name).into_iter().flat_map(ruleset);
    view.call.list(view.repo, rules, |(kind, parameters)| {
        json!({
            "type": kind, "parameters": parameters, "ruleset_id": 1,
            "ruleset_source_type": "Repository", "ruleset_source": view.repo.full_name,
        })
    })
}

fn ruleset(rules: &Rules) -> impl Iterator<Item = (&'static str, Value)> {
    let switches = "dismiss_stale_reviews_on_push require_code_owner_review \
                    require_last_push_approval required_review_thread_resolution";
    let reviews =
        join([each(switches, false), each("required_approving_review_count", rules.approvals)]);
    let checks = json!({
        "required_status_checks": rules.checks.iter().map(|name| json!({"context": name})).collect::<Value>(),
        "strict_required_status_checks_policy": rules.up_to_date,
    });
    let sizes = "check_response_timeout_minutes max_entries_to_build max_entries_to_merge \
                 min_entries_to_merge min_entries_to_merge_wait_minutes";
    let queue =
        join([each(sizes, 5), json!({"grouping_strategy": "ALLGREEN", "merge_method": "MERGE"})]);
    [
        Some(("pull_request", reviews)),
        (!rules.checks.is_empty() || rules.up_to_date)
            .then_some(("required_status_checks", checks)),
        rules.merge_queue.then_some(("merge_queue", queue)),
    ]
    .into_iter()
    .flatten()
}
