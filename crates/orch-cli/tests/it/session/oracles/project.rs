//! The user's repository: a toy project whose toolchain is written in `sh`.
//!
//! Its modules are `src/*.txt`. In one, `import NAME` needs a built or generated module,
//! `use PACKAGE WORD` needs an installed package with that word in it, and `include PATH [WORD]`
//! needs such a file. Like real tools, the build and the installer add what is missing and remove
//! nothing.

use orch_testkit::repo::TestRepo;

use super::*;

pub(super) const SETUP: &str = "sh setup.sh";
pub(super) const TEST: &str = "sh test.sh";

const BUILD_SCRIPT: &str = "mkdir -p dist && cp src/*.txt dist/\n";

/// Each installation from nothing gets an id of its own.
const INSTALL_SCRIPT: &str = r#"mkdir -p node_modules
[ -f node_modules/.id ] || mktemp "$TALLY/installation.XXXXXX" >node_modules/.id
for package; do
    [ -d node_modules/$package ] || { mkdir node_modules/$package; echo works >node_modules/$package/index; }
done
"#;

const TEST_SCRIPT: &str = r#"[ ! -f node_modules/.id ] || cat node_modules/.id >>"$TALLY/tested-with"
[ ! -f pretest.sh ] || sh pretest.sh
sh build.sh || exit 1
cat src/*.txt | while read -r verb name word; do
    case $verb in
        import) test -f dist/$name || test -f gen/$name ;;
        use) grep -q $word node_modules/$name/index ;;
        include) grep -q "$word" $name ;;
    esac || { echo "cannot $verb $name"; exit 1; }
done
"#;

const IGNORED: &str = "dist/\nbuild/\ngen/\n/target/\n.venv/\n__pycache__/\n*.log\n";

/// What varies between projects.
#[derive(Debug)]
pub(super) struct Project {
    pub(super) sandbox: &'static str,
    pub(super) setup_installs: bool,
    setup_rewrites_lock_file: bool,
    setup_generates_modules: bool,
    setup_writes_under_src_target: bool,
    setup_configures_git: bool,
    ignores_node_modules: bool,
    ignores_copied_file: bool,
    reftable: bool,
    packed: bool,
    on_topic_branch: bool,
    has_stash: bool,
    dirty: bool,
}

impl Project {
    pub(super) fn random(random: &mut Rng) -> Self {
        Self {
            sandbox: if random.bool() { "auto" } else { "off" },
            setup_installs: random.bool(),
            setup_rewrites_lock_file: random.bool(),
            setup_generates_modules: random.bool(),
            setup_writes_under_src_target: random.bool(),
            setup_configures_git: random.u8(..4) == 0,
            ignores_node_modules: random.u8(..4) != 0,
            ignores_copied_file: random.bool(),
            reftable: random.u8(..4) == 0 && git_has_reftable(),
            packed: random.bool(),
            on_topic_branch: random.bool(),
            has_stash: random.bool(),
            dirty: random.bool(),
        }
    }

    /// A world around this project, whose tests pass.
    pub(super) fn create(&self, case: &mut Case) -> World {
        case.log.push(format!("{self:?}"));
        let repo = TestRepo::init(if self.reftable { &["--ref-format=reftable"] } else { &[] });
        self.commit_files(&repo);
        self.add_private_state(&repo);

        let world = World::with_repo(crate::ORCH, repo);
        world.settings(&format!(
            "sandbox.mode = '{}'\nsession.max_repair_rounds = 0\n\
             [workspace]\nsetup = '{SETUP}'\ncopy = ['.env']\nenv.TALLY = '{}'",
            self.sandbox,
            world.scratch("shared").display(),
        ));
        hire(&world, "exit 1");
        world
    }

    fn commit_files(&self, repo: &TestRepo) {
        let mut setup = String::from("set -e\n");
        let mut main =
            ["a", "b", "c", "d", "e", "f"].map(|it| format!("import {it}.txt\n")).concat();
        let mut ignored = String::from(IGNORED);
        if self.setup_installs {
            setup += "sh install.sh $(grep -o '[a-z]*\": \"1' package.json | cut -d'\"' -f1)\n";
            main += "use left works\nuse right works\n";
        }
        if self.setup_rewrites_lock_file {
            setup += "grep -q resolved yarn.lock || echo '# resolved' >>yarn.lock\n";
            main += "include yarn.lock resolved\n";
        }
        if self.setup_generates_modules {
            setup += "mkdir -p gen; cp schema/*.txt gen/\n";
            main += "import user.txt\n";
        }
        if self.setup_writes_under_src_target {
            setup += "echo detected >src/target/host.h\n";
            main += "include src/target/host.h\n";
        }
        if self.setup_configures_git {
            setup += "git config core.hooksPath .githooks\n";
        }
        if self.ignores_node_modules {
            ignored += "node_modules/\n";
        }
        if self.ignores_copied_file {
            ignored += ".env\n";
        }

        for module in ["a", "b", "c", "d", "e", "f", "g", "h"] {
            repo.write(format!("src/{module}.txt"), format!("module {module}\n"));
        }
        repo.write("src/main.txt", main)
            .write("src/target/arm.c", "arm\n")
            .write("schema/user.txt", "user\n")
            .write("build/rules.mk", "tracked, in an ignored folder\n")
            .write("package.json", "{\"dependencies\": {\"left\": \"1\", \"right\": \"1\"}}\n")
            .write("yarn.lock", "# lock file\n")
            .write("setup.sh", setup)
            .write("install.sh", INSTALL_SCRIPT)
            .write("build.sh", BUILD_SCRIPT)
            .write("test.sh", TEST_SCRIPT)
            .commit("Start");
        repo.write(".gitignore", ignored).commit("Ignore what the tools make");
    }

    /// Adds what is the user's alone, and in no commit of the current branch.
    fn add_private_state(&self, repo: &TestRepo) {
        repo.git(["tag", "-a", "-m", "The first release", "v1"]);
        repo.git(["update-ref", "refs/remotes/origin/main", "HEAD"]);
        repo.branch("private").write("private.txt", "unpublished\n").commit("Try an idea");
        repo.switch("main");
        if self.on_topic_branch {
            repo.branch("topic");
        }
        if self.has_stash {
            repo.write("src/h.txt", "the user's stashed edit\n").git(["stash"]);
        }
        if self.dirty {
            repo.write("staged.txt", "the user's staged file\n").git(["add", "staged.txt"]);
            repo.write("src/g.txt", "the user's edit\n").write("todo.txt", "the user's notes\n");
        }
        if self.packed {
            repo.git(["gc", "-q"]);
        }
        repo.write(".env", "COLOUR=red\n").write_script(".git/hooks/pre-push", "exit 0");
    }
}

fn git_has_reftable() -> bool {
    TestRepo::new().try_git(["init", "--ref-format=reftable", "probe"]).is_ok()
}
