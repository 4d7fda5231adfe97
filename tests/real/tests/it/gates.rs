//! The detected gates with their real toolchains: green on sound files, red on a broken one.

use orch_testkit::cli::{World, find_tool};

use crate::given;

fn check(program: &str, sound: &[(&str, &str)], (path, broken): (&str, &str), place: &str) {
    let world = World::new(given("ORCH_TEST_BINARY"));
    world.allow(find_tool(program).unwrap_or_else(|| panic!("{program} is not installed")));
    for (path, text) in sound {
        world.repo.write(path, text);
    }
    world.orch(["gates"]).exits(0);
    assert!(!world.repo.path().join("ran").exists());

    world.repo.write(path, broken);
    let answer = world.orch(["gates"]).json(1);
    let excerpt = answer["gates"][0]["excerpt"].as_str().unwrap();
    assert!(excerpt.contains(place), "{excerpt}");
}

#[test]
fn javascript() {
    let sound = [
        ("script.js", "#!/usr/bin/env node\nrequire('fs').writeFileSync('ran', '');\nreturn;"),
        ("-é module.js", "\u{FEFF}import a from 'a';\r\nexport default await a;\r\n"),
    ];
    check("node", &sound, ("bad.mjs", "import a from 'a';\nlet = = 1;"), "bad.mjs:2");
}

#[test]
fn python() {
    let sound = [("os.py", "open('ran', 'w')"), ("-é b.py", "\u{FEFF}x = '\\d'\r\n")];
    check("python3", &sound, ("bad.py", "x = 1\nreturn x\n"), "bad.py:2");
}

#[test]
fn shell() {
    let sound = [("-é b.sh", "touch ran\ncase a in @(a|b)) ;; esac\n")];
    check("bash", &sound, ("bad.sh", "true\nfi\n"), "bad.sh: line 2");
}
