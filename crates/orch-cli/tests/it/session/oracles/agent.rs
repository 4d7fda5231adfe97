//! Random agents for the toy project.
//!
//! An action is a line of `sh` that succeeds in any ordinary clone, after any other action. In it,
//! `$N` is a number of its own, `$MODULE` is a random module, and `write FILE` adds a line to a file.

use std::path::PathBuf;

use super::*;

/// Actions of one kind.
pub(super) type Actions = &'static [&'static str];

pub(super) const FILES: Actions = &[
    "write $MODULE",
    "write src/new-$N.txt",
    "write \"docs/résumé $N.md\"",
    "write src/target/arm.c",
    "write src/target/new-$N.c",
    "write build/rules.mk",
    "mv $MODULE src/moved-$N.txt",
    "mv $MODULE src/moved-$N.txt && replace \"s/ ${MODULE#src/}/ moved-$N.txt/\" src/main.txt",
    "mv $(ls schema/*.txt | head -n 1) schema/moved-$N.txt",
    "rm $MODULE",
    "chmod +x $MODULE",
    "ln -s $MODULE link-$N",
];

pub(super) const IGNORED_FILES: Actions = &[
    "write tools/build/steps-$N.txt && echo include tools/build/steps-$N.txt >>$MODULE",
    "write debug-$N.log",
    "write gen/user.txt",
    "write gen/new-$N.txt && echo import new-$N.txt >>$MODULE",
    "write local-$N.cfg && echo local-$N.cfg >>.gitignore",
    "replace '/^gen/d' .gitignore",
    "write src/__pycache__/a.pyc",
    "write .venv/lib/site.py && echo 'home = /usr/bin' >.venv/pyvenv.cfg",
    "write target/debug/app && echo 'Signature: 8a477f597d28d172789f06886806bc55' >target/CACHEDIR.TAG",
];

pub(super) const GIT: Actions = &[
    "git stash; git stash pop || git reset",
    "write $MODULE && git stash && git stash pop",
    "write $MODULE && git stash",
    "write src/new-$N.txt && git stash --include-untracked",
    "git stash clear",
    "write $MODULE && git add -A && git commit -m Work",
    "write forced-$N.log && git add -f forced-$N.log && git commit -m Force",
    "git commit --amend --allow-empty -m Reworded",
    "git add -A && git reset --hard",
    "git checkout -b feature-$N",
    "git checkout --detach",
    "git checkout -B main && write $MODULE && git add -A && git commit -m Work",
    "git checkout -b side-$N && write src/new-$N.txt && git add -A && git commit -m Try && git checkout -",
    "git branch -D private || true",
    "git tag agent-$N",
    "git tag -f v1",
    "git config user.name Agent && git config core.fileMode false",
    "git remote add fork-$N ../fork",
    "hooks=$(git rev-parse --git-common-dir)/hooks && mkdir -p $hooks && write $hooks/post-merge",
    "git reflog expire --expire=now HEAD && git gc --prune=now",
    "rm -rf .git && git init && git config user.name Agent && git config user.email agent@example.com \
     && git add -A && git commit -m Restart",
];

/// These leave the manifests alone, so what set-up installed for the gates stays valid.
pub(super) const BUILDS: Actions = &[
    "sh build.sh",
    "sh build.sh && mv $MODULE src/moved-$N.txt",
    "sh install.sh extra && echo use extra works >>$MODULE",
    "echo use extra works >>$MODULE",
    "sh install.sh left && write node_modules/left/index && echo use left agent >>$MODULE",
    "sh install.sh left && echo broken >node_modules/left/index",
    "rm -rf node_modules",
];

/// After one of these, the gates' packages may have to be installed again.
pub(super) const DEPENDENCIES: Actions = &[
    r#"replace 's/"left"/"extra": "1", &/' package.json && echo use extra works >>$MODULE"#,
    r#"replace 's/, "right": "1"//' package.json"#,
    "write yarn.lock",
    "echo sh install.sh extra >pretest.sh && echo use extra works >>$MODULE",
    "echo 'echo broken >node_modules/left/index' >pretest.sh",
];

/// Only the first call acts, so a request to deal with what cannot be committed changes nothing.
/// The ceiling keeps git from finding some other repository once `.git` is gone.
const PROLOGUE: &str = r#"TURN=$SHARED/turn; mkdir "$TURN" 2>/dev/null || exit 0
export GIT_CEILING_DIRECTORIES="${PWD%/*}"
write() { mkdir -p "$(dirname "$1")" && echo "by the agent, $N" >>"$1"; }
replace() { sed "$1" "$2" >"$TURN/text" && cat "$TURN/text" >"$2"; }
module() { pick=$1; set -- $(ls src/*.txt | grep -v main); shift $((pick % $#)); echo "$1"; }
act() { N=$1; MODULE=$(module $2); read -r action; eval "$action" >&2 </dev/null || echo "$action" >>"$TURN/failed"; }
cp -RP . "$TURN/before"
"#;

/// Lists what the agent wrote that is only in a stash or on another branch.
const EPILOGUE: &str = r#"cp -RP . "$TURN/after"
list() {
    git -c core.quotePath=false diff-tree -r --no-renames --diff-filter=AM $2 $3 | while read -r _ _ _ blob _ path; do
        git cat-file blob $blob | grep -q 'by the agent' && echo "$1 $blob $path"
    done
}
[ -e .git ] && {
    for stash in $(git stash list --format=%H); do
        list stash $stash^ $stash
        git rev-parse -q --verify $stash^3 >/dev/null && list stash --root $stash^3
    done
    for branch in $(git for-each-ref --no-merged HEAD --format='%(refname:short)' refs/heads); do
        list $branch $(git merge-base HEAD $branch || git hash-object -t tree /dev/null) $branch
    done
} | grep ' ' >"$TURN/set-aside"
exit 0
"#;

/// A script of `steps` random actions. It ends with an edit, so that the turn is never empty.
pub(super) fn script(random: &mut Rng, kinds: &[Actions], steps: usize) -> String {
    let mut actions: Vec<&str> = (0..steps)
        .map(|_| {
            let kind = kinds[random.usize(..kinds.len())];
            kind[random.usize(..kind.len())]
        })
        .collect();
    actions.push("write notes-$N.md");
    if random.u8(..8) == 0 {
        actions.push("rm -rf .git");
    }
    let line = |action| {
        let (number, module) = (random.u32(100_000..1_000_000), random.u8(..));
        format!("act {number} {module} <<'END'\n{action}\nEND\n")
    };
    actions.into_iter().map(line).collect()
}

/// Makes `script` the writer's next turn.
pub(super) fn install(world: &World, script: &str) {
    if turn(world).exists() {
        fs::remove_dir_all(turn(world)).unwrap();
    }
    world.rescript("writer", &format!("{PROLOGUE}{script}{EPILOGUE}"));
}

/// The folder with copies of the workspace from `before` and `after` the last turn.
pub(super) fn turn(world: &World) -> PathBuf {
    world.scratch("shared").join("turn")
}

pub(super) fn failed_actions(world: &World) -> Vec<String> {
    shared(world, "turn/failed").lines().map(str::to_owned).collect()
}

/// A file that the last turn left in a stash or on another branch.
pub(super) struct SetAside {
    /// The word `stash`, or the branch's name.
    pub(super) place: String,
    pub(super) blob: String,
    pub(super) path: String,
}

pub(super) fn set_aside(world: &World) -> Vec<SetAside> {
    let parse = |line: &str| {
        let mut fields = line.splitn(3, ' ').map(str::to_owned);
        let mut next = || fields.next().unwrap();
        SetAside { place: next(), blob: next(), path: next() }
    };
    shared(world, "turn/set-aside").lines().map(parse).collect()
}
