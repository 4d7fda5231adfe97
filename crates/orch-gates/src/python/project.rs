//! What a Python project declares: its packages, its test requirements and the Python that it needs.

use std::collections::BTreeMap;

use serde::Serialize;
use toml::{Table, Value};

use crate::Files;
use crate::files::{join, matches, split};

/// The files that mark a project.
pub(super) const MARKS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt"];

/// Build back ends that only copy the sources.
const PLAIN_BACKENDS: &[&str] = &["flit", "hatchling", "pdm", "poetry", "setuptools", "uv_build"];

/// One project, as the set-up scripts read it.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Project {
    pub(super) dir: String,
    pub(super) name: String,
    /// It is empty if only a build can tell.
    version: String,
    summary: String,
    /// The folders in `dir` that may hold its packages.
    roots: Vec<String>,
    /// By group, unless only a build can tell.
    entry_points: Option<BTreeMap<String, BTreeMap<String, String>>>,
    extras: BTreeMap<String, Vec<String>>,
    test_extras: Vec<String>,
    pub(super) requirements: Vec<Requirements>,
    /// What builds it. There is nothing if it cannot be installed.
    pub(super) build_requires: Vec<String>,
    /// Whether it says how it is built, so that a build which fails is a fault.
    pub(super) is_package: bool,
    /// Whether its dependencies can be read without building it.
    is_static: bool,
    /// Whether its sources can be imported as they are.
    is_plain: bool,
}

/// Packages that are installed together.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Requirements {
    pub(super) files: Vec<String>,
    pub(super) packages: Vec<String>,
    /// Whether the code needs them, rather than perhaps its tests.
    is_essential: bool,
}

impl Project {
    pub(super) fn new(files: &Files, dir: &str) -> Self {
        let manifest = Manifest::new(files, dir);
        let text = |name| files.text(&join(dir, name));
        let has_script = ["setuptools", "distutils"].iter().any(|it| text("setup.py").contains(it));
        let is_package = has_script || manifest.get("build-system").is_some();
        let dynamic = manifest.strings("project.dynamic");
        let is_declared = manifest.get("project").is_some();
        let backend = manifest.text("build-system.build-backend").unwrap_or("setuptools");

        let mut build_requires = manifest.strings("build-system.requires");
        if build_requires.is_empty() && (is_package || is_declared) {
            build_requires.push("setuptools".into());
        }
        if backend.starts_with("hatchling") {
            build_requires.push("editables".into());
        }

        let extras = manifest.lists("project.optional-dependencies");
        let test_extras = if is_declared { for_tests(&extras) } else { names(TEST_NAMES) };
        let groups = for_tests(&manifest.lists("dependency-groups"));
        let of_extras = test_extras.iter().filter_map(|it| extras.get(it)).flatten().cloned();
        let of_groups = groups.iter().flat_map(|group| manifest.group(group, 0));
        let name = (manifest.text("project.name").or(manifest.text("tool.poetry.name")))
            .or_else(|| assigned_name(text("setup.cfg")))
            .or_else(|| assigned_name(text("setup.py")))
            .unwrap_or_default();
        let own = |packages| without_itself(name, packages, &extras, 0);
        let (essential, for_tests) = requirements_files(files, dir);
        let requirements = vec![
            Requirements {
                files: essential,
                packages: own(manifest.strings("project.dependencies")),
                is_essential: true,
            },
            Requirements {
                files: for_tests,
                packages: own(of_extras.chain(of_groups).collect()),
                is_essential: false,
            },
        ];
        let is_entry_point = |key: &String| key.ends_with("scripts") || key == "entry-points";
        let lists_entry_points = is_declared
            && !dynamic.iter().any(is_entry_point)
            && manifest.get("tool.poetry.scripts").is_none()
            && manifest.get("tool.poetry.plugins").is_none();
        let field = |key| manifest.text(&format!("project.{key}")).unwrap_or_default().into();
        Self {
            dir: dir.into(),
            name: name.into(),
            roots: manifest.roots(),
            version: field("version"),
            summary: field("description"),
            entry_points: lists_entry_points.then(|| manifest.entry_points()),
            requirements,
            extras,
            test_extras,
            build_requires,
            is_package,
            is_static: is_declared && !dynamic.iter().any(|it| it.ends_with("dependencies")),
            is_plain: is_declared
                && dynamic.is_empty()
                && !has_script
                && manifest.get("tool.setuptools.ext-modules").is_none()
                && PLAIN_BACKENDS.iter().any(|it| backend.starts_with(it)),
        }
    }

    pub(super) fn declares_anything(&self) -> bool {
        let any = |it: &Requirements| !it.files.is_empty() || !it.packages.is_empty();
        !self.build_requires.is_empty() || self.requirements.iter().any(any)
    }
}

/// A `pyproject.toml`. One that is missing or does not parse is empty.
pub(crate) struct Manifest(Table);

impl Manifest {
    pub(crate) fn new(files: &Files, dir: &str) -> Self {
        Self(files.text(&join(dir, "pyproject.toml")).parse().unwrap_or_default())
    }

    /// The options with which `manager` also installs what the tests need, each after a space.
    pub(crate) fn test_options(&self, manager: &str) -> String {
        let each = |option: &str, names: Vec<String>| -> Vec<String> {
            names.iter().map(|name| format!(" {option} {}", orch_process::quote(name))).collect()
        };
        let of = |key| for_tests(&self.lists(key));
        let extras = of("project.optional-dependencies");
        let options = match manager {
            "uv" => {
                let mut options =
                    [each("--extra", extras), each("--group", of("dependency-groups"))].concat();
                if self.get("tool.uv.conflicts").is_some() {
                    options.truncate(1);
                }
                options.extend(self.get("tool.uv.workspace").map(|_| " --all-packages".into()));
                // uv keeps the wheel of a folder until its manifest changes.
                let copied = self.copied_folders().map(|(name, _)| name.to_owned());
                [options, each("--reinstall-package", copied.collect())].concat()
            }
            "poetry" => {
                let is_wanted = |(name, group): &(&String, &Value)| {
                    let has_pytest = group.get("dependencies").and_then(|it| it.get("pytest"));
                    group.get("optional").and_then(Value::as_bool) == Some(true)
                        && (TEST_NAMES.contains(&name.as_str()) || has_pytest.is_some())
                };
                let groups = self.entries("tool.poetry.group").filter(is_wanted);
                let groups = groups.map(|(name, _)| name.clone()).collect();
                let extras = [extras, of("tool.poetry.extras")].concat();
                [each("--extras", extras), each("--with", groups)].concat()
            }
            _ => Vec::new(),
        };
        options.concat()
    }

    /// The name and the path of each dependency on a folder that is installed as a copy.
    pub(crate) fn copied_folders(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.entries("tool.uv.sources").chain(self.entries("tool.poetry.dependencies"));
        all.filter_map(|(name, source)| {
            let is_set = |key| source.get(key).and_then(Value::as_bool) == Some(true);
            let path = source.get("path")?.as_str()?;
            (!is_set("editable") && !is_set("develop")).then_some((name.as_str(), path))
        })
    }

    /// The lower bounds of the Python versions that it allows.
    pub(super) fn oldest_python(&self) -> impl Iterator<Item = &str> {
        let range = self.text("project.requires-python");
        let range = range.or(self.text("tool.poetry.dependencies.python")).unwrap_or_default();
        let clauses = range.split("||").take(1).flat_map(|it| it.split(',')).map(str::trim);
        let lower = clauses.filter(|clause| !clause.starts_with(['<', '!']));
        lower.map(|clause| clause.trim_start_matches(['>', '=', '~', '^', ' ']))
    }

    /// Every requirement that it lists, whether to run, test, develop or document the project.
    pub(super) fn all_requirements(&self) -> impl Iterator<Item = String> {
        let plain = ["project.dependencies", "tool.uv.dev-dependencies"].map(|it| self.strings(it));
        let tables =
            ["project.optional-dependencies", "dependency-groups", "tool.pdm.dev-dependencies"];
        let grouped = tables.into_iter().flat_map(|key| self.lists(key).into_values());

        let groups = self.entries("tool.poetry.group");
        let groups = groups.filter_map(|(_, group)| group.get("dependencies")?.as_table());
        let of_poetry = (self.entries("tool.poetry.dependencies"))
            .chain(self.entries("tool.poetry.dev-dependencies"))
            .chain(groups.flatten())
            .map(|(name, details)| {
                let extras = details.get("extras").map(strings).unwrap_or_default();
                format!("{name}[{}]", extras.join(","))
            });
        plain.into_iter().chain(grouped).flatten().chain(of_poetry)
    }

    fn entry_points(&self) -> BTreeMap<String, BTreeMap<String, String>> {
        let targets = |group: &Value| {
            let entries = group.as_table().into_iter().flatten();
            entries.filter_map(|(name, to)| Some((name.clone(), to.as_str()?.into()))).collect()
        };
        let scripts =
            [("console_scripts", "project.scripts"), ("gui_scripts", "project.gui-scripts")];
        let scripts = scripts.into_iter().filter_map(|(name, key)| Some((name, self.get(key)?)));
        let others = self.entries("project.entry-points").map(|(name, it)| (name.as_str(), it));
        scripts.chain(others).map(|(name, group)| (name.into(), targets(group))).collect()
    }

    fn roots(&self) -> Vec<String> {
        let mut roots = self.strings("tool.setuptools.packages.find.where");
        roots.extend(self.text("tool.setuptools.package-dir.").map(str::to_owned));
        let packages = self.strings("tool.hatch.build.targets.wheel.packages");
        roots.extend(packages.iter().map(|package| split(package).0.to_owned()));
        if roots.is_empty() { vec!["src".into()] } else { roots }
    }

    /// A dependency group with those that it includes.
    fn group(&self, name: &str, depth: usize) -> Vec<String> {
        let items = self.get("dependency-groups").and_then(|it| it.get(name)?.as_array());
        let expand = |item: &Value| match item.get("include-group").and_then(Value::as_str) {
            Some(other) if depth < MAX_DEPTH => self.group(other, depth + 1),
            _ => Vec::from_iter(item.as_str().map(str::to_owned)),
        };
        items.into_iter().flatten().flat_map(expand).collect()
    }

    fn get(&self, key: &str) -> Option<&Value> {
        let mut names = key.split('.');
        let top = self.0.get(names.next()?)?;
        names.try_fold(top, |table, name| table.get(name))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    fn strings(&self, key: &str) -> Vec<String> {
        self.get(key).map(strings).unwrap_or_default()
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&String, &Value)> + use<'_> {
        self.get(key).and_then(Value::as_table).into_iter().flatten()
    }

    fn lists(&self, key: &str) -> BTreeMap<String, Vec<String>> {
        self.entries(key).map(|(name, list)| (name.clone(), strings(list))).collect()
    }
}

/// How deep groups and extras may include each other, which ends a cycle.
const MAX_DEPTH: usize = 4;
const TEST_NAMES: &[&str] = &["test", "tests", "testing", "dev", "develop", "development"];

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.into()).collect()
}

fn strings(list: &Value) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(|item| item.as_str().map(str::to_owned)).collect()
}

/// The extras or groups that tests need: those with a usual name, and one with pytest if they lack it.
fn for_tests(lists: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    let has_pytest = |name: &String| lists[name].iter().any(|it| it.starts_with("pytest"));
    let mut chosen = names(TEST_NAMES);
    chosen.retain(|name| lists.contains_key(name));
    if !chosen.iter().any(has_pytest) {
        let candidates = lists.keys().filter(|name| has_pytest(name));
        chosen.extend(candidates.min_by_key(|name| lists[*name].len()).cloned());
    }
    chosen
}

/// `packages` with each `name[extra]` replaced by that extra, which pip would take from the index.
fn without_itself(
    name: &str,
    packages: Vec<String>,
    extras: &BTreeMap<String, Vec<String>>,
    depth: usize,
) -> Vec<String> {
    let normal = |name: &str| name.trim().to_lowercase().replace(['_', '.'], "-");
    let expand = |package: String| match package.split_once('[') {
        Some((other, rest)) if normal(other) == normal(name) => {
            let wanted = rest.split(']').take(1).flat_map(|list| list.split(','));
            let listed = wanted.filter_map(|it| extras.get(it.trim())).flatten().cloned();
            let listed = listed.filter(|_| depth < MAX_DEPTH).collect();
            without_itself(name, listed, extras, depth + 1)
        }
        _ => vec![package],
    };
    packages.into_iter().flat_map(expand).collect()
}

/// The requirements files in `dir` for the code, and those for its tests.
fn requirements_files(files: &Files, dir: &str) -> (Vec<String>, Vec<String>) {
    let (mut essential, mut for_tests) = (Vec::new(), Vec::new());
    let prefix = join(dir, "").len();
    for path in files.under(dir).map(|path| &path[prefix..]).filter(|it| is_requirements(it)) {
        let words: Vec<_> = path.split(['/', '-', '_', '.']).collect();
        match words[..] {
            ["requirements", "txt"] | ["requirements", "base", "txt"] => {
                essential.push(path.into())
            }
            [one, other, "txt"] if TEST_NAMES.contains(&one) || TEST_NAMES.contains(&other) => {
                for_tests.push(path.into());
            }
            _ => {}
        }
    }
    (essential, for_tests)
}

/// Whether `path` is a file of requirements for pip.
pub(crate) fn is_requirements(path: &str) -> bool {
    matches(&["requirements*.txt", "*requirements.txt"], path)
        || (split(split(path).0).1 == "requirements" && path.ends_with(".txt"))
}

/// The first value that is given to `name` in a `setup.cfg` or a `setup.py`.
fn assigned_name(text: &str) -> Option<&str> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    text.match_indices("name").find_map(|(at, word)| {
        let value = text[at + word.len()..].trim_start().strip_prefix('=')?;
        let value = value.trim_start_matches([' ', '"', '\'']).split(|c| !is_part(c)).next();
        value.filter(|_| !text[..at].ends_with(is_part))
    })
}
