//! A disk that is really full or really read-only, even for root: bubblewrap mounts it.

use std::fs;

use orch_testkit::cli::{World, approval};

use crate::{given, tool};

/// What a script says with: `exits CODE TEXT ARGS...` runs orch, which must end so and say that.
const PRELUDE: &str = r#"
    set -e
    exits() {
        want=$1 text=$2; shift 2
        said=$("$ORCH" "$@" 2>&1) && code=0 || code=$?
        case $code:$said in "$want":*"$text"*) ;; *) echo "orch $*: $code: $said"; exit 1 ;; esac
    }
    fill() { cat /dev/zero >>"$DISK/filler" 2>/dev/null || true; }
    work() { git show "$(git for-each-ref --format='%(refname)' 'refs/heads/orch/*/x')":x.txt; }
"#;

/// A user whose writer adds a line, waits for the file `$SIGNS/go`, and adds another.
fn user() -> World {
    let mut world = World::new(given("ORCH_TEST_BINARY"));
    let (disk, signs) = (world.scratch("disk"), world.scratch("shared"));
    let writer = "echo before >>x.txt; touch $SHARED/begun
        until [ -f $SHARED/go ]; do sleep 0.05; done; echo after >>x.txt";
    world.agent("writer", writer).reviewer("critic", &approval());
    fs::write(signs.join("plan"), "[[tasks]]\nid = 'x'\nprompt = 'Do it.'").unwrap();
    world.env("ORCH", given("ORCH_TEST_BINARY")).env("ORCH_HOME", disk.join("orch"));
    world.env("DISK", disk).env("SIGNS", signs);
    world
}

/// Runs `script` with `$DISK` mounted by `options`, and gives what it printed.
#[track_caller]
fn with_disk(world: &World, options: &[&str], script: &str) -> String {
    let mut command = world.command(tool("bwrap"));
    command.args(["--dev-bind", "/", "/"]).args(options).arg(world.scratch("disk"));
    let output = command.args(["sh", "-c", &[PRELUDE, script].concat()]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

const SMALL: &[&str] = &["--size", "8000000", "--tmpfs"];

/// Fills the disk in the middle of a turn.
const FILL_DURING_A_TURN: &str = r#"
    exits 4 'the disk is full' run --plan "$SIGNS/plan" &
    until [ -f "$SIGNS/begun" ]; do kill -0 $!; sleep 0.05; done
    fill; touch "$SIGNS/go"; wait $!
"#;

#[test]
fn a_turn_that_ends_on_a_full_disk_is_kept() {
    let world = user();
    let script = r#"
        fill; exits 0 interrupted list
        fill; exits 4 'the disk is full' resume
        rm "$DISK/filler"; exits 0 done resume; work
    "#;
    assert_eq!(with_disk(&world, SMALL, &[FILL_DURING_A_TURN, script].concat()), "before\nafter\n");
    assert_eq!(world.prompts("writer").len(), 1);
}

#[test]
fn cleaning_loses_no_work_that_a_full_repository_cannot_take() {
    let world = user();
    let clone = r#"
        git clone -q --no-hardlinks . "$DISK/repo"; cd "$DISK/repo"
        git config user.name User; git config user.email user@example.com
    "#;
    let script = r#"
        fill; "$ORCH" clean >/dev/null 2>&1 || true
        rm "$DISK/filler"; exits 0 done resume; work
    "#;
    let script = [clone, FILL_DURING_A_TURN, script].concat();
    // With no room to note that the turn had ended, it goes on from its files.
    assert_eq!(with_disk(&world, SMALL, &script), "before\nafter\n".repeat(2));
}

#[test]
fn on_a_full_disk_records_can_be_read_and_cleaning_makes_room() {
    let script = r#"
        head -c 1000000 /dev/zero >large; git add large; git commit -qm Grow
        touch "$SIGNS/go"; exits 0 done run --plan "$SIGNS/plan"
        fill; exits 0 done list; exits 0 done show; exits 0 writer log
        fill; exits 4 'the disk is full' run --plan "$SIGNS/plan"
        fill; exits 0 Removed clean
        git rm -q large; git commit -qm Shrink; exits 0 done run --plan "$SIGNS/plan"
    "#;
    with_disk(&user(), SMALL, script);
}

#[test]
fn a_read_only_store_is_named_before_any_call() {
    let world = user();
    with_disk(&world, &["--dir"], r#"touch "$SIGNS/go"; exits 0 done run --plan "$SIGNS/plan""#);
    let script = r#"
        exits 4 'it is read-only' run --plan "$SIGNS/plan"
        exits 4 'set ORCH_HOME' comment -m More
        echo two >a.txt; exits 4 'it is read-only' review
    "#;
    with_disk(&world, &["--ro-bind", world.scratch("disk").to_str().unwrap()], script);

    assert_eq!((world.prompts("writer").len(), world.prompts("critic").len()), (1, 1));
    assert_eq!(world.orch(["show"]).json(0)["status"], "done");
}
