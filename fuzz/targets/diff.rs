//! A diff that is accepted has lost no line, and reads the same however it was saved.

#![no_main]

use orch_core::diff::{Diff, DiffError, FileDiff, RowKind, Side, path_bytes, path_text};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    assert_eq!(*path_bytes(&path_text(text)), *text);

    let lines = || text.split_inclusive(|&byte| byte == b'\n');
    let parsed = Diff::parse(text);
    match &parsed {
        Ok(diff) => diff.files.iter().for_each(check_rows),
        Err(DiffError::Damaged { line, .. }) => assert!((1..=lines().count() + 1).contains(line)),
        Err(_) => {}
    }
    if text.contains(&b'\r') || text.starts_with(BOM) {
        return;
    }

    let crlf = lines().flat_map(|line| match line.strip_suffix(b"\n") {
        Some(line) => [line, b"\r\n"].concat(),
        None => line.to_vec(),
    });
    assert_eq!(Diff::parse(BOM.iter().copied().chain(crlf).collect::<Vec<_>>()), parsed);

    let Ok(Diff { files }) = parsed else { return };
    let headers = lines().filter(|line| line.starts_with(b"diff --git ")).count();
    assert!(files.len() >= headers, "a file was passed over");
    for file in files {
        assert!(!file.path.is_empty());
        assert_eq!(Diff::parse(&file.patch[..]), Ok(Diff { files: vec![file] }));
    }
});

const BOM: &[u8] = b"\xEF\xBB\xBF";

fn check_rows(file: &FileDiff) {
    let count = |kind| file.rows().filter(|row| row.kind == kind).count() as u32;
    assert_eq!(count(RowKind::Added), file.additions());
    assert_eq!(count(RowKind::Removed), file.deletions());
    for hunk in &file.hunks {
        for (side, start) in [(Side::Old, hunk.old_start), (Side::New, hunk.new_start)] {
            let numbers = hunk.rows().filter_map(|row| row.line(side));
            assert!(numbers.enumerate().all(|(index, line)| line - start == index as u32));
        }
    }
}
