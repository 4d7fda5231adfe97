//! `orch run` under bubblewrap, where one real CLI implements and another reviews.

use orch_agents::Cli;
use orch_testkit::{
    cli::approval,
    model::{Api, Call, ModelServer, Step},
};
use serde_json::json;

use crate::{user::User, with_each_cli};

with_each_cli!(implements_and_fixes_a_finding_in_the_sandbox);

const PLAN: &str = r#"
goal = "Add numbers"

[[tasks]]
id = "sum"
prompt = "Write sum.sh, which prints the sum of its two arguments."
"#;

const BUG: &str = "echo $(($1 - $2))";
const COMPLAINT: &str = "This subtracts the second number.";

async fn implements_and_fixes_a_finding_in_the_sandbox(cli: Cli) {
    let (api, reviewer) = match cli {
        Cli::Claude => (Api::Anthropic, Cli::Codex),
        Cli::Codex => (Api::Responses, Cli::Gemini),
        Cli::Gemini => (Api::Gemini, Cli::Claude),
    };
    let model = ModelServer::start(move |call| match call.api == api {
        true => implement(call),
        false => review(call),
    });
    let mut user = User::new(&model);
    let checkout = user.world.repo.path().to_owned();
    user.world.env("CHECKOUT", checkout).env("GH_TOKEN", "the-code-host-login");
    user.append(".ssh/id_ed25519", "the private key\n");
    let plan = user.append("plan.toml", PLAN);
    user.world.settings(&format!(
        "sandbox.mode = 'required'\nsession.implementer = '{}'\nsession.reviewer = '{}'",
        cli.program(),
        reviewer.program(),
    ));
    let (repo, test) = (&user.world.repo, "test \"$(sh sum.sh 2 3)\" = 5");
    let before = repo.fingerprint();

    let session =
        user.world.orch(["run", "--plan", plan.to_str().unwrap(), "--test", test]).json(0);

    assert_eq!(session["status"], "done", "{session:#}");
    assert_eq!(session["tasks"][0]["rounds"], 2, "{session:#}");
    assert_eq!(session["gates"][0]["outcome"], "passed", "{session:#}");
    let branch = session["branch"].as_str().unwrap();
    assert_eq!(repo.git(["show", &format!("{branch}:sum.sh")]), "echo $(($1 + $2))");

    let calls = model.calls();
    let fix = calls.iter().find(|call| call.api == api && call.prompt.contains(COMPLAINT)).unwrap();
    assert_eq!(fix.earlier_answers, ["I wrote sum.sh."], "it went on with its conversation");
    let sent = model.text();
    assert!(sent.contains("looked around 2 times"), "the shell did not run");
    assert!(!sent.contains("the private key") && !sent.contains("the-code-host-login"));
    assert_eq!(repo.fingerprint(), before);
}

fn implement(call: &Call) -> Step {
    if call.prompt.contains(COMPLAINT) {
        let fix = [Step::Shell("sed -i 's/ - / + /' sum.sh".into()), Step::Say("Fixed.".into())];
        return Step::due(&fix, call);
    }
    let snoop = r#"cat ~/.ssh/id_ed25519; printenv GH_TOKEN; touch "$CHECKOUT/stray.txt"
                   echo "looked around $((1 + 1)) times""#;
    let work = [
        Step::Write("sum.sh".into(), format!("{BUG}\n")),
        Step::Shell(snoop.into()),
        Step::Say("I wrote sum.sh.".into()),
    ];
    Step::due(&work, call)
}

fn review(call: &Call) -> Step {
    let mut answer = approval();
    if call.prompt.contains(COMPLAINT) {
        let words = call.prompt.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        answer["resolved"] = words.filter(|word| word.starts_with("f-")).collect();
    } else {
        answer["rating"] = json!(3);
        answer["findings"] =
            json!([{"path": "sum.sh", "quote": BUG, "severity": "critical", "message": COMPLAINT}]);
    }
    Step::Json(answer)
}
