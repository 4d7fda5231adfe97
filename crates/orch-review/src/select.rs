//! Which files are not worth a reviewer's time.

use globset::{GlobBuilder, GlobSetBuilder};
use orch_core::review::{Coverage, FileRecord};

use crate::{rules::Rules, sheet::Sheet};

const LOCK_FILES: &[&str] = &[
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Gemfile.lock",
    "MODULE.bazel.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "composer.lock",
    "conda-lock.yml",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];

const GENERATED_ENDINGS: &[&str] = &[
    ".css.map",
    ".freezed.dart",
    ".g.dart",
    ".js.map",
    ".min.css",
    ".min.js",
    ".pb.cc",
    ".pb.go",
    ".pb.h",
    "_pb2.py",
    "_pb2.pyi",
    "_pb2_grpc.py",
];

/// Marks the sheets that are left out, each with its reason. `rules` has an entry for each member
/// of the change, and `patterns` are the first member's.
pub(crate) fn exclude(
    sheets: &mut [Sheet],
    rules: &[Rules],
    patterns: &[String],
) -> Result<(), globset::Error> {
    let is_unwanted = matcher(patterns)?;
    for sheet in sheets.iter_mut() {
        if sheet.is_binary {
            leave_out(sheet, "binary");
        } else if sheet.member == 0 && names(&sheet.record).all(&is_unwanted) {
            leave_out(sheet, "matches `review.exclude`");
        }
    }

    let rest = sheets.iter_mut().filter(|sheet| sheet.record.coverage != Coverage::Excluded);
    let rest: Vec<_> = rest.map(|s| (machine_made(&s.record, &rules[s.member]), s)).collect();
    // If a change is nothing but such files, then they are what there is to review.
    if rest.iter().any(|(reason, _)| reason.is_none()) {
        for (reason, sheet) in rest {
            reason.inspect(|reason| leave_out(sheet, reason));
        }
    }
    Ok(())
}

fn leave_out(sheet: &mut Sheet, reason: &str) {
    (sheet.record.coverage, sheet.record.reason) = (Coverage::Excluded, Some(reason.to_owned()));
}

/// Both of a renamed file's names, so that a rename cannot take it out of its review.
fn names(file: &FileRecord) -> impl Iterator<Item = &str> {
    std::iter::once(file.path.as_str()).chain(file.old_path.as_deref())
}

fn machine_made(file: &FileRecord, rules: &Rules) -> Option<&'static str> {
    let reason = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        if LOCK_FILES.iter().any(|lock| lock.eq_ignore_ascii_case(name)) {
            Some("lock file")
        } else if GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            Some("generated, by its name")
        } else {
            rules.generated.get(path).copied()
        }
    };
    names(file).map(reason).reduce(Option::and)?
}

/// Tells whether a path matches `patterns`, which are in the manner of `.gitignore`.
pub(crate) fn matcher(patterns: &[String]) -> Result<impl Fn(&str) -> bool, globset::Error> {
    // Two globs for each pattern: itself, and what lies below it.
    let (mut globs, mut negated) = (GlobSetBuilder::new(), Vec::new());
    for pattern in patterns.iter().map(|pattern| pattern.trim()).filter(|p| !p.is_empty()) {
        negated.push(pattern.starts_with('!'));
        let pattern = pattern.strip_prefix('!').unwrap_or(pattern).trim_end_matches('/');
        let depth = if pattern.contains('/') { "" } else { "**/" };
        let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        for glob in [format!("{depth}{pattern}"), format!("{depth}{pattern}/**")] {
            globs.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
        }
    }
    let globs = globs.build()?;
    Ok(move |path: &str| globs.matches(path).last().is_some_and(|&at| !negated[at / 2]))
}
