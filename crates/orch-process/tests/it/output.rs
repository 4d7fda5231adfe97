use std::fs;

use orch_process::{CancellationToken, Ending, Error, Launcher, STDERR_TAIL, Secrets, quote};

use crate::launchers;

#[tokio::test]
async fn a_child_gets_its_input_folder_and_variables() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("here"), "file ").unwrap();
    for launcher in launchers() {
        let command = launcher.shell("cat here -; echo \" $WORD\"; echo oops >&2; exit 3");
        let command = command.current_dir(dir.path()).env("WORD", "variable").stdin("input");
        let output = command.output().await.unwrap();
        assert_eq!(output.stdout, b"file input variable\n");
        assert_eq!((output.ending, output.stderr.as_str()), (Ending::Exited(3), "oops"));
    }
}

#[tokio::test]
async fn large_input_never_deadlocks_whether_or_not_it_is_read() {
    let input = vec![b'x'; 3 << 20];
    for launcher in launchers() {
        let echoed = launcher.command("cat").stdin(input.clone()).output().await.unwrap();
        assert!(echoed.stdout == input);
        assert!(launcher.shell(":").stdin(input.clone()).run().await.unwrap().success());
    }
}

#[tokio::test]
async fn a_missing_program_is_told_from_a_missing_folder_and_from_code_127() {
    for launcher in launchers() {
        let error = launcher.command("no-such-program").run().await.unwrap_err();
        assert!(matches!(error, Error::NotFound { program } if program == "no-such-program"));
        let error = launcher.shell(":").current_dir("/no/such/folder").run().await.unwrap_err();
        assert!(matches!(error, Error::NoDirectory { .. }), "{error:?}");
        assert_eq!(launcher.shell("exit 127").run().await.unwrap().code(), Some(127));
    }
}

#[tokio::test]
async fn a_broken_keeper_is_not_mistaken_for_the_child() {
    for keeper in ["no-such-keeper", "true"] {
        let error = Launcher::default().keeper([keeper]).shell(":").run().await.unwrap_err();
        assert!(matches!(error, Error::Keeper(_)), "{error:?}");
    }
}

#[tokio::test]
async fn a_signal_is_reported_as_one() {
    for launcher in launchers() {
        assert_eq!(launcher.shell("kill $$").run().await.unwrap().ending, Ending::Signalled(15));
    }
}

#[tokio::test]
async fn endless_output_stops_the_child_at_the_cap() {
    for launcher in launchers() {
        let output = launcher.command("yes").max_stdout(1000).output().await.unwrap();
        assert_eq!((output.ending, output.stdout.len()), (Ending::TooMuchOutput, 1000));
        assert!(launcher.shell("printf abc").max_stdout(3).output().await.unwrap().success());
    }
}

#[tokio::test]
async fn only_the_end_of_stderr_is_kept() {
    let command = Launcher::default().shell("yes | head -n 100000 >&2; echo last >&2");
    let stderr = command.run().await.unwrap().stderr;
    assert!(stderr.ends_with("y\nlast") && stderr.len() <= STDERR_TAIL);
}

#[tokio::test]
async fn a_huge_line_is_cut_and_the_next_is_whole() {
    let script = r"head -c 5000000 /dev/zero | tr '\0' x; printf '\nnext\r\n\nlast'";
    let mut lines = Vec::new();
    let command = Launcher::default().shell(script).max_line(5);
    command.lines(|line| lines.push((line.bytes.to_vec(), line.cut))).await.unwrap();
    let expected = [("xxxxx", true), ("next", false), ("", false), ("last", false)];
    assert_eq!(lines, expected.map(|(text, cut)| (text.as_bytes().to_vec(), cut)));
}

#[tokio::test]
async fn stdout_in_a_file_is_streamed_and_read_to_its_end() {
    for launcher in launchers() {
        let token = CancellationToken::new();
        let command = launcher.shell("test -f /dev/stdout && echo file && sleep 600");
        let running = command.stdout_via_file().cancel(token.clone()).lines(|_| token.cancel());
        assert_eq!(running.await.unwrap().ending, Ending::Cancelled);

        let command = launcher.shell("head -c 300000 /dev/zero").stdout_via_file();
        assert_eq!(command.output().await.unwrap().stdout.len(), 300_000);
    }
}

#[tokio::test]
async fn secrets_are_masked_in_the_log_and_stderr_but_not_in_the_answer() {
    let dir = tempfile::tempdir().unwrap();
    let log = dir.path().join("new/log");
    let launcher = Launcher::default().secrets(Secrets::new(["sk-12345678"]));
    let command = launcher.shell("printf 'a sk-123'; echo sk-12345678 >&2; printf '45678 sk-1'");
    let output = command.log(&log).output().await.unwrap();
    assert_eq!(output.stdout, b"a sk-12345678 sk-1");
    assert_eq!(output.stderr, "[masked]");

    launcher.shell("echo 1; echo 2 >&2; echo 3").merge_stderr().log(&log).run().await.unwrap();
    assert_eq!(fs::read_to_string(&log).unwrap(), "a [masked] sk-11\n2\n3\n");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_stops_the_child_and_names_the_log() {
    let error = Launcher::default().command("yes").log("/dev/full").run().await.unwrap_err();
    assert_eq!(error.to_string(), "could not write the log /dev/full");
}

#[tokio::test]
async fn a_quoted_word_stays_text() {
    for word in ["", "a b", "it's", "$(echo x)`y`", "*", "a\nb", "~", "a=b"] {
        let command = Launcher::default().shell(format!("printf '<%s>' {}", quote(word)));
        assert_eq!(command.output().await.unwrap().stdout, format!("<{word}>").as_bytes());
    }
}
