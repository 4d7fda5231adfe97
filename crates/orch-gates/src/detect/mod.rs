//! The gates that a tree gets when its settings name no test command.

mod compile;
mod syntax;

use orch_core::gate::GateKind;

use self::compile::Recipe;
pub(crate) use self::syntax::Parser;
use crate::Files;
use crate::files::{lineage, matches, split};
use crate::gate::{Action, Gate};

/// One family of gates.
struct Detector {
    name: &'static str,
    /// Patterns for the files that it checks.
    sources: &'static [&'static str],
    method: Method,
}

enum Method {
    /// A gate for each project. It is marked by a manifest, and the recipe says how to compile it.
    Compile(&'static [&'static str], Recipe),
    /// One gate that parses every source.
    Syntax(Parser),
}

/// Everything that is detected. To support another language, add a row.
const TABLE: &[Detector] = {
    use Method::{Compile, Syntax};
    const fn row(name: &'static str, sources: &'static [&'static str], method: Method) -> Detector {
        Detector { name, sources, method }
    }
    const JVM: &[&str] = &["*.java", "*.kt", "*.scala", "*.groovy"];
    &[
        row("cargo", &["*.rs"], Compile(&["Cargo.toml"], compile::cargo)),
        row("go", &["*.go"], Compile(&["go.mod"], compile::go)),
        row("typescript", &["*.ts", "*.tsx"], Compile(&["tsconfig.json"], compile::typescript)),
        row("maven", JVM, Compile(&["pom.xml"], compile::maven)),
        row("gradle", JVM, Compile(compile::GRADLE, compile::gradle)),
        row("dotnet", &["*.cs", "*.fs", "*.vb"], Compile(compile::DOTNET, compile::dotnet)),
        row("cmake", &["*.c", "*.cc", "*.cpp"], Compile(&["CMakeLists.txt"], compile::cmake)),
        row("python", &["*.py"], Syntax(syntax::PYTHON)),
        row("javascript", &["*.js", "*.mjs", "*.cjs"], Syntax(syntax::JAVASCRIPT)),
        row("shell", &["*.sh", "*.bash"], Syntax(syntax::SHELL)),
        row("ruby", &["*.rb"], Syntax(syntax::RUBY)),
        row("php", &["*.php"], Syntax(syntax::PHP)),
        row("json", &["*.json"], Syntax(syntax::JSON)),
        row("toml", &["*.toml"], Syntax(syntax::TOML)),
        row("yaml", &["*.yaml", "*.yml"], Syntax(syntax::YAML)),
    ]
};

/// The name of each family.
pub(crate) fn families() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|detector| detector.name)
}

/// The gates of `tree`, and those of `base` that it has lost.
pub(crate) fn detect(base: &Files, tree: &Files) -> Vec<Gate> {
    let gates = TABLE.iter().flat_map(|detector| match detector.method {
        Method::Compile(manifests, recipe) => {
            let found = |files| detector.projects(files, manifests, recipe);
            detector.union(found(base), found(tree), tree)
        }
        Method::Syntax(parser) => {
            parser.gate(detector.name, tree, detector.sources).into_iter().collect()
        }
    });
    gates.collect()
}

struct Project<'a> {
    manifest: &'a str,
    dir: &'a str,
    gate: Gate,
}

impl Detector {
    fn projects<'a>(&self, files: &'a Files, marks: &[&str], recipe: Recipe) -> Vec<Project<'a>> {
        let project = |manifest| {
            let dir = split(manifest).0;
            let (program, command) = recipe(files, manifest)?;
            let gate = Gate::detected(self.name, GateKind::Compile, dir, program, &command);
            Some(Project { manifest, dir, gate })
        };
        let mut projects: Vec<_> = files.projects(marks).filter_map(project).collect();
        projects.sort_by_key(|project| project.dir);
        projects.dedup_by(|next, first| {
            let same_folder = next.dir == first.dir;
            if same_folder && next.gate.command != first.gate.command {
                first.gate.command = format!("({}) && ({})", first.gate.command, next.gate.command);
            }
            same_folder
        });
        projects
    }

    /// A project may be removed or moved, but its code may not stay behind with nothing to build it.
    fn union(&self, before: Vec<Project>, now: Vec<Project>, tree: &Files) -> Vec<Gate> {
        let is_project = |dir: &str| now.iter().any(|project| project.dir == dir);
        let lost = before.into_iter().filter(|old| !is_project(old.dir)).map(|old| {
            let Project { manifest, dir, mut gate } = old;
            let moved =
                |path| lineage(split(path).0).take_while(|&above| above != dir).any(is_project);
            if !tree.has(manifest) {
                let orphan =
                    tree.under(dir).find(|&path| matches(self.sources, path) && !moved(path));
                gate.action = match orphan {
                    Some(path) => Action::Fail(format!("{manifest} is gone, but {path} is not")),
                    None => Action::Skip("its project was removed".into()),
                };
            }
            gate
        });
        let lost: Vec<_> = lost.collect();
        now.into_iter().map(|project| project.gate).chain(lost).collect()
    }
}
