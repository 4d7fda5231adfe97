use std::{fs, os::unix::fs::PermissionsExt, path::Path, thread};

use orch_core::id::RecordId;
use orch_engine::store::{Driver, Filter, Kind, NewRecord, Store, StoreError, Update};
use tempfile::TempDir;

fn store() -> (TempDir, Store) {
    let home = TempDir::new().unwrap();
    let store = Store::open(home.path()).unwrap();
    (home, store)
}

fn create(store: &Store, kind: Kind, id: &str, repo: &str) -> Driver {
    let record =
        NewRecord { id: id.parse().unwrap(), repo: Some(repo.into()), ..NewRecord::new(kind, id) };
    store.create(&record, &["opened"], &"first").unwrap()
}

fn journal(store: &Store, id: &RecordId) -> Vec<String> {
    store.events(id, 0).unwrap().into_iter().map(|entry| entry.event).collect()
}

#[test]
fn the_home_folder_is_private() {
    let parent = TempDir::new().unwrap();
    let home = parent.path().join("data/orch");
    Store::open(&home).unwrap();
    assert_eq!(fs::metadata(&home).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn an_append_that_lost_a_race_changes_nothing() {
    let (home, store) = store();
    let driver = create(&store, Kind::Session, "one", "/repo");
    let id = driver.id();
    let other = Store::open(home.path()).unwrap();
    assert_eq!(other.append(id, 1, &["a", "b"], Update::default()).unwrap(), 3);

    let late = store.append(id, 1, &["c"], Update::status("done").body(&"second"));
    assert!(matches!(late, Err(StoreError::Raced(_))));
    assert_eq!(journal(&store, id), ["opened", "a", "b"]);
    assert_eq!(store.summary(id).unwrap().status, "running");
    assert_eq!(store.body::<String>(id).unwrap(), "first");

    store.append(id, 3, &["c"], Update::status("done").body(&"second")).unwrap();
    assert_eq!(other.summary(id).unwrap().status, "done");
    assert_eq!(other.body::<String>(id).unwrap(), "second");
    assert_eq!(other.events::<String>(id, 3).unwrap()[0].event, "c");
}

#[test]
fn many_connections_can_make_and_fill_one_store_at_once() {
    let home = TempDir::new().unwrap();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let store = Store::open(home.path()).unwrap();
                store.create(&NewRecord::new(Kind::Review, "title"), &["opened"], &()).unwrap();
            });
        }
    });
    assert_eq!(Store::open(home.path()).unwrap().list(Filter::default()).unwrap().len(), 8);
}

#[test]
fn records_are_found_by_prefix_kind_and_repository() {
    let (_home, store) = store();
    create(&store, Kind::Review, "kkx", "/a");
    create(&store, Kind::Session, "kkz", "/a");
    create(&store, Kind::Review, "mmm", "/b");
    let find = |prefix, kind| store.find(prefix, kind).map(|found| found.id.to_string());

    assert_eq!(find("M", None).unwrap(), "mmm");
    assert_eq!(find("k", Some(Kind::Review)).unwrap(), "kkx");
    let ambiguous = find("kk", None).unwrap_err();
    assert_eq!(ambiguous.to_string(), "`kk` is the start of several ids: kkz, kkx");
    for prefix in ["%", "_", "z", ""] {
        assert!(matches!(find(prefix, Some(Kind::Session)), Err(StoreError::NotFound { .. })));
    }

    let latest = |kind| store.latest(Some(Path::new("/a")), kind).unwrap().id.to_string();
    assert_eq!((latest(None), latest(Some(Kind::Review))), ("kkz".into(), "kkx".into()));
    assert!(store.latest(None, None).is_err());
}

#[test]
fn a_record_whose_driver_died_is_not_running() {
    let (_home, store) = store();
    for (kind, status) in [(Kind::Review, "failed"), (Kind::Session, "interrupted")] {
        let driver = create(&store, kind, status, "/repo");
        let id = driver.id().clone();
        assert_eq!(store.summary(&id).unwrap().status, "running");
        assert!(store.drive(&id).unwrap().is_none());
        drop(driver);
        assert_eq!(store.summary(&id).unwrap().status, status);
    }
}

#[test]
fn looking_never_keeps_a_driver_from_starting() {
    let (_home, store) = store();
    let id = create(&store, Kind::Session, "one", "/repo").id().clone();
    thread::scope(|scope| {
        scope.spawn(|| (0..2000).for_each(|_| drop(store.is_driven(&id))));
        (0..2000).for_each(|_| assert!(store.drive(&id).unwrap().is_some()));
    });
}

#[tokio::test]
async fn a_follower_gets_each_event_and_stops_when_the_driver_goes() {
    // Far longer than the path of a socket may be.
    let parent = TempDir::new().unwrap();
    let store = Store::open(&parent.path().join("deep/".repeat(40))).unwrap();
    let driver = create(&store, Kind::Review, "one", "/repo");
    let mut follower = store.follow(driver.id()).unwrap();
    let mut next = async || Some(follower.next::<String>().await.unwrap()?.remove(0).event);
    assert_eq!(next().await.unwrap(), "opened");

    let (event, ()) =
        tokio::join!(biased; next(), async { store.note(driver.id(), &["a"]).unwrap() });
    assert_eq!(event.unwrap(), "a");
    let (event, ()) = tokio::join!(biased; next(), async { drop(driver) });
    assert_eq!(event, None);
}

#[test]
fn a_removed_record_leaves_nothing() {
    let (_home, store) = store();
    let driver = create(&store, Kind::Review, "one", "/repo");
    let id = driver.id().clone();
    store.remove(driver).unwrap();
    assert!(store.summary(&id).is_err() && store.body::<String>(&id).is_err());
    assert!(journal(&store, &id).is_empty() && !store.folder_of(&id).exists());
}

#[test]
fn a_newer_or_damaged_store_is_refused_and_left_alone() {
    let (home, store) = store();
    let file = store.folder().join("orch.db");
    drop(store);
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&file).unwrap();
    assert!(matches!(Store::open(home.path()), Err(StoreError::Newer { .. })));
    assert_eq!(fs::read(&file).unwrap(), before);

    let garbage = "not a database\n".repeat(100);
    fs::write(&file, &garbage).unwrap();
    assert!(matches!(Store::open(home.path()), Err(StoreError::Damaged { .. })));
    assert_eq!(fs::read_to_string(&file).unwrap(), garbage);
}
