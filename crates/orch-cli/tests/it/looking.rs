use serde_json::json;

use crate::world;

#[test]
fn with_no_records_the_way_to_make_one_is_named() {
    let world = world();
    assert_eq!(world.orch(["list"]).json(0), json!({ "schema": 1, "items": [] }));
    assert!(world.orch(["list"]).exits(0).stdout.contains("orch review"));
    for command in ["show", "log"] {
        let outcome = world.orch([command]).exits(2);
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains("orch review"));
    }
}
