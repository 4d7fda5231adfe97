//! Has every reviewer read every part.

use futures_util::future::join_all;
use orch_agents::AgentAdapter;
use orch_core::{
    agent::{AgentFailure, FailureKind, Role},
    review::{Coverage, Digest},
};

use crate::{
    Answer, Phase, Step,
    assemble::walkthrough,
    calls::{Call, Calls, Row},
    parts::Part,
    plan::Plan,
    prompt::{self, Question},
    report::Report,
    sheet::count,
    tools::Tools,
};

/// What came of showing one part to one reviewer. The look across linked changes has no slices.
pub(crate) struct Reading {
    /// The reviewer's place on the panel.
    pub seat: usize,
    pub part: Part,
    pub result: Result<Answer<Report>, AgentFailure>,
}

impl Reading {
    pub(crate) fn report(&self) -> Option<&Report> {
        self.result.as_ref().ok().map(|answer| &answer.value)
    }
}

pub(crate) async fn all(plan: &Plan<'_>, calls: &Calls<'_>) -> Vec<Reading> {
    let tools = &Tools::new(calls);
    let reader = |seat| Reader { plan, calls, tools, seat };
    let readers: Vec<_> = (0..plan.reviewer.panel.len()).map(reader).collect();
    let mut strands = Vec::new();
    for (at, part) in plan.parts.iter().enumerate() {
        let name = match plan.parts.len() {
            1 => "review".to_owned(),
            all => format!("part {}/{all}", at + 1),
        };
        strands.extend(readers.iter().map(|reader| reader.read(part, name.clone())));
    }
    let mut readings: Vec<_> = join_all(strands).await.into_iter().flatten().collect();

    let is_sent = |sheet: &crate::sheet::Sheet| sheet.record.coverage != Coverage::Excluded;
    let saw_a_piece =
        |Reading { part, .. }: &Reading| !part.slices.is_empty() && !plan.is_all_in(part, is_sent);
    let all_answered = readings.iter().all(|reading| reading.result.is_ok());
    if plan.is_linked() && all_answered && readings.iter().any(saw_a_piece) {
        let files = walkthrough(plan, &readings);
        let question = plan.across(|at| files[at].summary.clone());
        let strands: Vec<_> = readers.iter().map(|reader| reader.look_across(&question)).collect();
        readings.extend(join_all(strands).await);
    }
    readings
}

struct Reader<'a> {
    plan: &'a Plan<'a>,
    calls: &'a Calls<'a>,
    tools: &'a Tools<'a>,
    seat: usize,
}

impl Reader<'_> {
    /// Reads `part`, in smaller and smaller pieces for as long as they overflow the context.
    async fn read(&self, part: &Part, name: String) -> Vec<Reading> {
        let _turn = self.calls.turn().await;
        let row = self.row(name);
        let (mut pending, mut readings) = (vec![part.clone()], Vec::new());
        while let Some(part) = pending.pop() {
            row.send(Step::Phase(Phase::Prompt));
            let result = self.ask(&self.plan.question(&part), &row).await;
            if let Err(failure @ AgentFailure { kind: FailureKind::ContextOverflow, .. }) = &result
            {
                match part.split(&self.plan.sheets) {
                    Some(pieces) => {
                        pending.extend(pieces.into_iter().rev());
                        continue;
                    }
                    None => self.calls.give_up_on(self.agent(), failure),
                }
            }
            readings.push(Reading { seat: self.seat, part, result });
        }
        finish(&row, &readings);
        readings
    }

    async fn look_across(&self, question: &Question) -> Reading {
        let _turn = self.calls.turn().await;
        let row = self.row("across".to_owned());
        let result = self.ask(question, &row).await;
        let reading = Reading { seat: self.seat, part: Part::default(), result };
        finish(&row, std::slice::from_ref(&reading));
        reading
    }

    async fn ask(&self, question: &Question, row: &Row) -> Result<Answer<Report>, AgentFailure> {
        let (agent, prompts) = (self.agent(), &self.plan.prompts);
        let prompt = prompt::instructions(agent) + prompts.shared() + &question.text;
        let key = Digest::of([prompts.digest(agent).as_str(), question.key.as_str()]);
        row.send(Step::Phase(Phase::Spawn));
        let desk = self.tools.desk(agent).await;
        let tools = desk.as_ref().map(|desk| desk.server.clone());
        let check = |mut report: Report| {
            report.issues.extend(desk.iter().flat_map(|desk| self.tools.drafts(agent, desk)));
            report.checked()
        };
        let call = Call { agent, role: Role::Review, prompt, key, row, tools };
        let answer = self.calls.ask(call, check).await?;
        row.send(Step::Phase(Phase::Parse));
        Ok(answer)
    }

    fn row(&self, mut name: String) -> Row {
        if self.plan.reviewer.panel.len() > 1 {
            name = format!("{name} ({})", self.agent().identity().name);
        }
        self.calls.row(name, Some(self.agent()))
    }

    fn agent(&self) -> &dyn AgentAdapter {
        &*self.plan.reviewer.panel[self.seat]
    }
}

fn finish(row: &Row, readings: &[Reading]) {
    let found = readings.iter().map(|reading| match &reading.result {
        Ok(answer) => Ok(answer.value.findings.len()),
        Err(failure) => Err(failure.message.clone()),
    });
    let found: Result<usize, String> = found.sum();
    row.send(Step::Finished(found.map(|found| count(found, "finding"))));
}
