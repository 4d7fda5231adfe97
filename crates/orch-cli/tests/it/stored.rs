//! Stores that this version did not just write: older, newer and damaged ones.

use std::{fs, path::PathBuf};

use orch_testkit::cli::{World, approval};
use rusqlite::Connection;
use serde_json::Value;

use crate::{each, reviewed_by, world};

/// Written by the first release. Never regenerate it: add a file for each later format.
fn first_version() -> String {
    fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store-v1.sql")).unwrap()
}

/// Gives `world` an `ORCH_HOME` of its own, and says where the database in it is.
pub(crate) fn database(world: &mut World) -> PathBuf {
    let home = world.scratch("state");
    world.env("ORCH_HOME", home).scratch("state/store").join("orch.db")
}

fn column(store: &Connection, query: &str) -> Vec<String> {
    let mut statement = store.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Later versions may add keys, and may lose none.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(old) => {
            old.iter()
                .for_each(|(key, old)| assert_holds(&new[key], old, &format!("{path}.{key}")));
        }
        Value::Array(old) => {
            assert_eq!(new.as_array().map(Vec::len), Some(old.len()), "{path}");
            old.iter().enumerate().for_each(|(at, old)| assert_holds(&new[at], old, path));
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn a_store_of_the_first_version_opens_whole() {
    let mut world = world();
    Connection::open(database(&mut world)).unwrap().execute_batch(&first_version()).unwrap();
    let original = Connection::open_in_memory().unwrap();
    original.execute_batch(&first_version()).unwrap();
    let ids = column(&original, "SELECT id FROM records ORDER BY number DESC");

    let listed = world.orch(["list", "--all"]).json(0)["items"].take();

    assert_eq!(each(&listed, "id"), Value::from(ids.clone()));
    for (id, row) in ids.iter().zip(listed.as_array().unwrap()) {
        let stored = |table: &str| -> Vec<Value> {
            let rows =
                column(&original, &format!("SELECT json FROM {table} WHERE record = '{id}'"));
            rows.iter().map(|json| serde_json::from_str(json).unwrap()).collect()
        };
        let record = world.orch(["show", id]).json(0);
        assert_eq!(record["status"], row["status"], "{id}");
        // Each of these reads every event, or the body, into today's types.
        world.orch(["log", id]).exits(0);
        world.orch(["show", id, "--format", "html"]).exits(0);

        if row["kind"] == "review" {
            assert_holds(&record, &stored("bodies")[0], id);
            continue;
        }
        for old in stored("events") {
            let event: orch_core::session::Event = serde_json::from_value(old.clone()).unwrap();
            assert_holds(&serde_json::to_value(event).unwrap(), &old, id);
        }
    }
}

#[test]
fn a_newer_or_damaged_store_is_named_and_left_as_it_is() {
    let mut world = reviewed_by(&approval());
    let file = database(&mut world);
    world.repo.write("a.txt", "two\n");
    world.orch(["review"]).exits(0);
    let sound = fs::read(&file).unwrap();
    Connection::open(&file).unwrap().pragma_update(None, "user_version", 9999).unwrap();
    let newer = fs::read(&file).unwrap();
    let scribbled = [&sound[..4096], &vec![0xAA; sound.len() - 4096]].concat();

    for (bytes, problem, help) in [
        (&newer[..], "a newer version of orch", "upgrade orch"),
        (&sound[..10_000], "is damaged", "move that file away"),
        (&scribbled, "is damaged", "move that file away"),
        (&sound[100..], "is damaged", "move that file away"),
    ] {
        fs::write(&file, bytes).unwrap();
        for command in ["list", "show", "review"] {
            let said = world.orch([command]).exits(4).stderr;
            assert!(said.contains(problem) && said.contains(help), "{said}");
            assert!(fs::read(&file).unwrap() == bytes, "`orch {command}` wrote to it");
        }
    }
    assert_eq!(world.prompts("critic").len(), 1);

    fs::rename(&file, file.with_extension("old")).unwrap();
    world.orch(["review"]).exits(0);
}

#[test]
fn one_damaged_record_does_not_hide_the_others() {
    let mut world = world();
    let store = Connection::open(database(&mut world)).unwrap();
    store.execute_batch(&first_version()).unwrap();
    let ids = column(&store, "SELECT id FROM records WHERE kind = 'session'");
    let [unknown, gapped, sound, ..] = &ids[..] else { panic!("{ids:?}") };
    let rewrite = r#"UPDATE events SET json = '{"event": "new"}' WHERE record = ?1 AND seq = 1"#;
    store.execute(rewrite, [unknown]).unwrap();
    let first_start = "SELECT min(seq) FROM events WHERE record = ?1 AND json LIKE '%job_started%'";
    let remove = format!("DELETE FROM events WHERE record = ?1 AND seq = ({first_start})");
    store.execute(&remove, [gapped]).unwrap();

    for id in [unknown, gapped] {
        let said = world.orch(["show", id]).exits(4).stderr;
        assert!(said.contains(&format!("{id} is damaged")), "{said}");
    }
    world.orch(["show", sound]).exits(0);
    world.orch(["list", "--all"]).exits(0);
}
