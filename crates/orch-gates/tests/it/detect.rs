use orch_core::{gate::GateOutcome, policy::GatePolicy, session::Scope};
use orch_gates::{Gate, guess_test_command, select};

use crate::{Bench, command, tree};

fn gates(policy: &GatePolicy, scope: Scope, entries: &[&str]) -> Vec<Gate> {
    select(policy, &scope, &tree(entries), &tree(entries)).unwrap()
}

fn names(gates: &[Gate]) -> String {
    let to_run = gates.iter().filter(|gate| gate.skipped().is_none());
    to_run.map(|gate| gate.name.as_str()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(entries: &[&str], expected: &str) {
    assert_eq!(names(&gates(&GatePolicy::default(), Scope::Integration, entries)), expected);
}

fn first_command(entries: &[&str]) -> String {
    gates(&GatePolicy::default(), Scope::Integration, entries).remove(0).command
}

#[test]
fn every_language_has_a_gate() {
    check(&["README.md"], "");
    check(
        &[
            "Cargo.toml",
            "go.mod",
            "a.go",
            "tsconfig.json",
            "pom.xml",
            "build.gradle.kts",
            "a.csproj",
        ],
        "cargo go typescript maven gradle dotnet toml",
    );
    check(&["CMakeLists.txt=PROJECT (x)", "src/CMakeLists.txt=project(y)"], "cmake");
    check(
        &["a.py", "a.mjs", "a.sh", "a.rb", "a.php", "a.json", "a.toml", "a.yml"],
        "python javascript shell ruby php json toml yaml",
    );
}

#[test]
fn a_subproject_has_its_own_gate_unless_another_builds_it() {
    check(&["a/go.mod", "a/a.go", "a/b/go.mod", "a/b/b.go", "tools/go.mod"], "go:a go:a/b");
    check(&["Cargo.toml=[workspace]", "crates/a/Cargo.toml"], "cargo toml");
    check(&["Cargo.toml=[package]", "gen/Cargo.toml"], "cargo cargo:gen toml");
    check(
        &["Cargo.toml=\u{FEFF}[workspace]\r\nexclude = ['x']\r\n", "x/y/Cargo.toml"],
        "cargo cargo:x/y toml",
    );
    check(&["pom.xml=<module>core</module>", "core/pom.xml", "other/pom.xml"], "maven maven:other");
    check(&["settings.gradle", "build.gradle", "app/build.gradle"], "gradle");
    check(&["All.sln", "src/A/A.csproj"], "dotnet");
    let packages = ["p/a/package.json", "p/a/tsconfig.json", "p/a/src/tsconfig.json"];
    check(&[&packages[..], &["tsconfig.json={}"]].concat(), "typescript:p/a json");
    let references = r#"tsconfig.json={"references": [{"path": "./p/a"}]}"#;
    check(&[&packages[..], &[references]].concat(), "typescript json");
}

#[test]
fn fixtures_templates_and_dialects_are_not_checked() {
    check(&["testdata/bad.json", "vendor/x/go.mod", "vendor/x/x.go", "examples/x/pom.xml"], "");
    check(&["template-vue/tsconfig.json", "Playground/pom.xml", "t/go.mod", "t/tools.go"], "");
    check(&["chart/templates/pod.yaml", "{{name}}/setup.py", ".vscode/settings.json"], "");
    check(&[r#"package.json={"dependencies": {"react": "1"}}"#, "src/app.js"], "json");
}

#[test]
fn a_config_of_references_is_built_since_checking_it_proves_nothing() {
    assert_eq!(first_command(&[r#"tsconfig.json={"files": [], "references": []}"#]), "tsc --build");
}

#[test]
fn a_folder_name_stays_one_word() {
    assert!(first_command(&["a b;x/pom.xml"]).starts_with("cd './a b;x' && mvn "));
}

#[test]
fn the_settings_choose_among_them() {
    let files = ["a/pom.xml", "b/pom.xml", "x.py"];
    let list = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let scoped =
        |allow, deny| GatePolicy { allow: list(allow), deny: list(deny), ..Default::default() };
    let run = |policy: GatePolicy, scope| names(&gates(&policy, scope, &files));

    assert_eq!(run(scoped(&["maven"], &["maven:b", "ruby"]), Scope::Integration), "maven:a");
    assert_eq!(run(scoped(&[], &["Maven"]), Scope::Integration), "python");
    assert_eq!(run(scoped(&[], &[]), Scope::Only(list(&["maven:b"]))), "maven:b");
    assert_eq!(run(command("make test"), Scope::Integration), "test");
    assert_eq!(run(command("make test"), Scope::Task), "");

    let refusal = |policy: GatePolicy| {
        select(&policy, &Scope::Integration, &tree(&files), &tree(&files)).unwrap_err().to_string()
    };
    assert!(refusal(scoped(&["pyhton"], &[])).ends_with("did you mean `python`?"));
    assert!(refusal(scoped(&[], &["maven:nowhere"])).contains("maven, maven:a, maven:b, php"));
    assert!(refusal(command(" \n")).contains("is empty"));
}

#[tokio::test]
async fn deleting_a_manifest_does_not_drop_its_gate() {
    let (bench, base) = (Bench::new(), tree(&["api/go.mod", "api/main.go"]));
    let orphaned = bench.run(GatePolicy::default(), &base, &tree(&["api/main.go"])).await;
    assert_eq!(orphaned.outcome, GateOutcome::Failed);
    assert_eq!(orphaned.reason.unwrap(), "api/go.mod is gone, but api/main.go is not");

    let removed = bench.run(GatePolicy::default(), &base, &tree(&[])).await;
    assert_eq!(removed.outcome, GateOutcome::Skipped);

    let (top, moved) = (tree(&["go.mod", "main.go"]), base);
    let gates = select(&GatePolicy::default(), &Scope::Integration, &top, &moved).unwrap();
    assert_eq!(names(&gates), "go:api");
}

#[test]
fn the_test_command_is_guessed_from_what_the_repository_runs() {
    let guess = |entries: &[&str]| guess_test_command(&tree(entries)).map(|guess| guess.command);
    let ci = ".github/workflows/ci.yml=steps:\r\n  - run: cargo test --no-run\r\n  \
              - run: cargo test ${{ matrix.x }}\r\n  - run: 'cargo test --all-features' # all\r\n";
    assert_eq!(guess(&[ci, "Cargo.toml", "Makefile=test:"]).unwrap(), "cargo test --all-features");
    assert_eq!(guess(&[ci, "Makefile=test := 1\ncheck: build\n"]).unwrap(), "make check");
    let package = r#"package.json={"scripts": {"test": "vitest run"}}"#;
    assert_eq!(guess(&[package, "pnpm-lock.yaml"]).unwrap(), "pnpm test");
    assert_eq!(guess(&["pyproject.toml=[tool.pytest]", "uv.lock"]).unwrap(), "uv run pytest");
    assert_eq!(guess(&[r#"package.json={"scripts": {"test": "echo no test specified"}}"#]), None);
}

#[test]
fn the_guess_passes_over_other_jobs_and_parts_of_the_suite() {
    let is_taken = |file: &str, command: &str| {
        let ci = format!(".github/workflows/{file}.yml=run: {command}");
        let guess = guess_test_command(&tree(&[&ci, "Cargo.toml", "go.mod", "setup.py"]));
        guess.unwrap().source.starts_with(".github")
    };
    for file in ["benchmark", "docs", "Release", "fuzz-tests"] {
        assert!(!is_taken(file, "pytest"), "{file}");
    }
    for command in [
        "pytest tests/test_a.py",
        "pytest --codspeed",
        "pytest docs",
        "pytest -k parse",
        "python -m pytest -m slow",
        "python -m unittest tests.test_a",
        "cargo test parse",
        "cargo test --test cli",
        "cargo test -p one",
        "go test -run=Parse ./...",
        "go test -bench . ./...",
    ] {
        assert!(!is_taken("ci", command), "{command}");
    }
    for command in [
        "python -m pytest tests/",
        "pytest -m 'not slow' --benchmark-disable --ignore tests/test_a.py",
        "python -m unittest discover",
        "cargo test --features all -- --nocapture",
        "go test -race ./...",
    ] {
        assert!(is_taken("test-and-release", command), "{command}");
    }
}

#[test]
fn the_guess_passes_over_commands_that_run_in_another_folder() {
    let guess = |ci: &str| {
        let ci = format!(".github/workflows/ci.yml={ci}");
        guess_test_command(&tree(&[&ci, "setup.py"])).map(|guess| guess.command)
    };
    let defaults = "    defaults:\n      run:\n        working-directory: a\n";
    for ci in [
        "steps:\n- run: |\n    mkdir a && cd a\n\n    tox",
        "steps:\n  - run: tox\n    working-directory: a",
        "test:\n  script:\n    - pushd a\n    - tox",
        &format!("jobs:\n  a:\n{defaults}    steps:\n    - run: tox"),
    ] {
        assert_eq!(guess(ci), None, "{ci}");
    }
    for ci in [
        "steps:\n- run: cd a\n- run: tox\n- run: ls\n  working-directory: a",
        "steps:\n- run: |\n    tox\n    cd a",
        &format!("jobs:\n  a:\n{defaults}  b:\n    steps:\n    - run: tox"),
    ] {
        assert_eq!(guess(ci).as_deref(), Some("tox -e py"), "{ci}");
    }
}

#[test]
fn a_cmake_project_with_tests_is_built_and_run_by_ctest() {
    let guess = |cmake| guess_test_command(&tree(&[cmake, "Makefile=test:"])).unwrap().command;
    assert!(guess("CMakeLists.txt=  ENABLE_TESTING ()").contains("&& ctest "));
    assert!(guess("CMakeLists.txt=include(CTest)").contains("&& ctest "));
    assert_eq!(guess("CMakeLists.txt=# enable_testing()"), "make test");
}
