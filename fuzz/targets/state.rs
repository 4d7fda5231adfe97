//! A posted state block reads back as it was written, counts only at the end of a body, and
//! carries its critical findings into the next review.

#![no_main]

use base64::prelude::{BASE64_STANDARD, Engine};
use miniz_oxide::deflate::compress_to_vec_zlib;
use orch_fuzz::{change, review};
use orch_review::{Severity, post::reread};

// No mutation survives zlib's checksum, so the input is also tried as what a block holds.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let packed = BASE64_STANDARD.encode(compress_to_vec_zlib(input, 0));
    check(&format!("<!-- orch:state v1 {packed} -->"));
    check(&String::from_utf8_lossy(input));
});

fn check(body: &str) {
    let Some((earlier, block)) = reread(body) else { return };
    assert_eq!(reread(&format!("Prose.\r\n{block}\r\n")), Some((earlier.clone(), block)));
    assert_eq!(reread(&format!("{body}\nProse.")), None);

    let Some(pr) = earlier.pr.clone() else { return };
    let change = change().pr(pr);
    let is_blocked = earlier.open_findings().any(|finding| {
        finding.severity == Severity::Critical
            && finding.pr == earlier.pr
            && change.diff().files.iter().any(|file| file.path == finding.path)
    });
    let approval = r#"{"summary": "Fine.", "rating": 9, "findings": []}"#;
    let next = review(change.after(earlier), approval);
    assert!(!(is_blocked && next.passes()));
}
