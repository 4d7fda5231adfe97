//! Repositories, as input for `git fast-import`, and journals. The same size gives the same input.

use jiff::Timestamp;
use orch_core::{
    id::RecordId,
    session::{Entry, Event, Outcome, Resumption, Session},
};
use orch_engine::store::Update;

use crate::stage::Stage;

/// How many lines of a change are in one file, the added and the removed together.
const CHANGED_PER_FILE: usize = 100;

/// `main`, and the branch `feature` that changes `lines` lines of it, in hunks of twenty.
pub(crate) fn change(lines: usize) -> String {
    let replaced = lines.min(CHANGED_PER_FILE) / 2;
    let files = |replaced: usize| {
        let version =
            move |line| usize::from(line % 40 < 10 && line / 40 * 10 + line % 40 < replaced);
        (0..lines.div_ceil(CHANGED_PER_FILE)).map(move |file| {
            (path(file), (0..200).map(|line| code(file, line, version(line))).collect())
        })
    };
    commit("main", 1, None, files(0)) + &commit("feature", 2, Some(1), files(replaced))
}

/// `main`, with this many files of twenty lines, ten to a folder.
pub(crate) fn tree(files: usize) -> String {
    let file = |file| (path(file), (0..20).map(|line| code(file, line, 0)).collect());
    commit("main", 1, None, (0..files).map(file))
}

/// `main` with this many commits, and the branch `feature`, which left it after the first.
pub(crate) fn history(commits: usize) -> String {
    let edit = |number: usize| [(path(number % 10), code(0, 0, number))];
    let main: String = (1..=commits).map(|at| commit("main", at, None, edit(at))).collect();
    main + &commit("feature", commits + 1, Some(1), edit(0))
}

/// The journal of a session whose jobs fail and are resumed until it has `events` events.
/// It is also stored, as the latest of `stage`, whose writer must be able to plan.
pub(crate) fn journal(stage: &Stage, events: usize) -> Vec<Entry> {
    let (id, mut entries) = (planned_session(stage), Vec::new());
    let store = stage.store();
    entries.extend(store.events::<Event>(&id, 0).expect("a journal").into_iter().map(Entry::from));
    let (stored, at) = (entries.len(), Timestamp::now());
    let mut session = Session::replay(entries.clone()).expect("a session");
    let mut due = vec![Event::PlanApproved { plan: None }];
    while entries.len() < events {
        for event in due {
            entries.push(Entry { at, event: event.clone() });
            session.apply(Entry { at, event }).expect("an event that fits");
        }
        let id = session.next_job_id();
        due = match session.agenda(at).jobs.into_iter().next() {
            None => vec![Event::Resumed(Resumption::default())],
            Some(job) => {
                let report = Box::new(Outcome::Fault("the disk is full".to_owned()).into());
                vec![Event::JobStarted { id, job: job.into() }, Event::JobFinished { id, report }]
            }
        };
    }
    let new: Vec<_> = entries[stored..].iter().map(|entry| &entry.event).collect();
    store.append(&id, stored as u64, &new, Update::default()).expect("room for the journal");
    entries
}

/// A writer's script that plans one task, and does it.
pub(crate) const PLAN_AND_WRITE: &str = r#"case $ORCH_ROLE in
    plan) echo '{"tasks": [{"id": "a", "prompt": "Do a."}]}' ;;
    *) echo done >a.txt ;;
esac"#;

fn planned_session(stage: &Stage) -> RecordId {
    stage.orch("run Anything").exits(3).output();
    stage.store().list(Default::default()).expect("a listing").remove(0).id
}

fn path(file: usize) -> String {
    format!("src/area_{}/module_{}/file_{file}.py", file / 300, file / 10)
}

fn code(file: usize, line: usize, version: usize) -> String {
    format!("total_{line} = price_of(order_{file}, {line}) * rate({version})\n")
}

/// The `number`th commit. With no `parent`, it follows the last on its branch.
fn commit(
    branch: &str,
    number: usize,
    parent: Option<usize>,
    files: impl IntoIterator<Item = (String, String)>,
) -> String {
    let time = 1_700_000_000 + number;
    let mut text = format!(
        "commit refs/heads/{branch}\nmark :{number}\n\
         committer Test <test@example.com> {time} +0000\ndata 5\nWork\n"
    );
    text.extend(parent.map(|parent| format!("from :{parent}\n")));
    for (path, content) in files {
        text += &format!("M 644 inline {path}\ndata {}\n{content}\n", content.len());
    }
    text
}
