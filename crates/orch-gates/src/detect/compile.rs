//! How each kind of project is compiled, its tests included, without running it.

use orch_process::quote;

use crate::Files;
use crate::files::{join, lineage, split};

/// From a manifest's path to the program that it needs and the command to run in its folder.
/// `None` means that another project's command covers it.
pub(super) type Recipe = fn(&Files, &str) -> Option<Build>;

type Build = (&'static str, String);

pub(super) const GRADLE: &[&str] =
    &["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];

pub(super) const DOTNET: &[&str] = &["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"];

pub(super) fn cargo(files: &Files, manifest: &str) -> Option<Build> {
    let dir = split(manifest).0;
    let workspace = |path: &str| {
        let mut table: toml::Table = files.text(path).parse().ok()?;
        table.remove("workspace")
    };
    let takes_in = |root: String| {
        let Some(workspace) = workspace(&root) else { return false };
        let mut excluded = workspace.get("exclude").and_then(|list| list.as_array()).into_iter();
        let covers = |entry: &toml::Value| {
            let folder = join(split(&root).0, entry.as_str().unwrap_or("").trim_matches('/'));
            lineage(dir).any(|above| above == folder)
        };
        !excluded.any(|list| list.iter().any(covers))
    };
    let member = workspace(manifest).is_none() && files.above(dir, "Cargo.toml").any(takes_in);
    // Not `--all-targets`: benchmarks often need a nightly compiler.
    let command = "cargo check --workspace && cargo check --workspace --tests --examples";
    (!member).then(|| ("cargo", command.into()))
}

pub(super) fn go(files: &Files, manifest: &str) -> Option<Build> {
    // A module that only pins tools has no package to build.
    let is_code = |path: &str| path.ends_with(".go") && split(path).1 != "tools.go";
    let has_code = files.under(split(manifest).0).any(is_code);
    // `-exec=true` builds each test binary, and runs `true` in its place.
    let command = "go build -o /dev/null ./... && go test -vet=off -exec=true ./...";
    has_code.then(|| ("go", command.into()))
}

pub(super) fn typescript(files: &Files, manifest: &str) -> Option<Build> {
    let dir = split(manifest).0;
    let sets = |config: &str, key: &str| files.text(config).contains(&format!("\"{key}\""));
    let is_package = |dir: &str| files.has(&join(dir, "package.json"));
    let referenced = |outer: String| {
        let relative = dir[split(&outer).0.len()..].trim_start_matches('/');
        let ends = ["\"", "/\"", "/tsconfig"];
        sets(&outer, "references")
            && ends.iter().any(|end| files.text(&outer).contains(&format!("{relative}{end}")))
    };
    let mut outer = files.above(dir, "tsconfig.json").peekable();
    let covered = outer.peek().is_some() && (!is_package(dir) || outer.any(referenced));
    // At the top of a monorepo, a config that chooses no files is only there to be extended.
    let only_a_base = !["include", "files", "references"].iter().any(|key| sets(manifest, key))
        && files.projects(&["tsconfig.json"]).any(|inner| {
            let inner = split(inner).0;
            inner != dir && is_package(inner) && lineage(inner).any(|above| above == dir)
        });
    if covered || only_a_base {
        return None;
    }

    // Without `--build`, a config that holds only references checks nothing, and passes.
    let tsc = if sets(manifest, "references") { "tsc --build" } else { "tsc --noEmit" };
    let installed = files.upwards(dir, "package.json").any(|path| sets(&path, "typescript"));
    Some(if !installed {
        ("tsc", tsc.into())
    } else if files.upwards(dir, ".yarnrc.yml").next().is_some() {
        let own = sets(&join(dir, "package.json"), "typescript");
        ("yarn", format!("yarn run {}{tsc}", if own { "" } else { "--top-level " }))
    } else {
        let bins = (0..lineage(dir).count()).map(|up| "../".repeat(up) + "node_modules/.bin:");
        ("node", format!("PATH=\"{}$PATH\" {tsc}", bins.collect::<String>()))
    })
}

pub(super) fn maven(files: &Files, manifest: &str) -> Option<Build> {
    let dir = split(manifest).0;
    let name = split(dir).1;
    let lists_it = |outer: String| {
        let mut modules = files.text(&outer).split("<module>").skip(1);
        modules.any(|rest| rest.split('<').next().is_some_and(|module| module.contains(name)))
    };
    let module = files.above(dir, "pom.xml").any(lists_it);
    (!module).then(|| wrapped(files, dir, "mvn", "mvnw", "--batch-mode --quiet test-compile"))
}

pub(super) fn gradle(files: &Files, manifest: &str) -> Option<Build> {
    let dir = split(manifest).0;
    let nested = GRADLE.iter().any(|name| files.above(dir, name).next().is_some());
    let android = files.under(dir).any(|path| path.ends_with("/AndroidManifest.xml"));
    let task = if android { "assembleDebug" } else { "testClasses" };
    (!nested).then(|| wrapped(files, dir, "gradle", "gradlew", &format!("--no-daemon {task}")))
}

pub(super) fn dotnet(files: &Files, manifest: &str) -> Option<Build> {
    let (dir, name) = split(manifest);
    let in_solution = name.ends_with("proj")
        && files
            .projects(&["*.sln", "*.slnx"])
            .any(|solution| lineage(dir).any(|above| above == split(solution).0));
    (!in_solution).then(|| ("dotnet", format!("dotnet build {}", quote(&format!("./{name}")))))
}

pub(super) fn cmake(files: &Files, manifest: &str) -> Option<Build> {
    let declares =
        |line: &str| line.replace([' ', '\t'], "").to_lowercase().starts_with("project(");
    let top = files.above(split(manifest).0, "CMakeLists.txt").next().is_none();
    let command = "mkdir -p .orch-build && echo '*' >.orch-build/.gitignore \
                   && cmake -B .orch-build && cmake --build .orch-build";
    (top && files.text(manifest).lines().any(declares)).then(|| ("cmake", command.into()))
}

/// A JVM build, through the project's own wrapper script if it has one.
fn wrapped(files: &Files, dir: &str, tool: &'static str, wrapper: &str, args: &str) -> Build {
    if files.has(&join(dir, wrapper)) {
        ("java", format!("./{wrapper} {args}"))
    } else {
        (tool, format!("{tool} {args}"))
    }
}
