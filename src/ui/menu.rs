//! What `a` offers for the selection, best first.

use super::{keys::Motion, place::Focus, scene::Scene};
use crate::{
    actions::Request,
    diagnosis::Finding,
    history::{NodeHistory, Replica},
    model::{Mutation, NodeId, TableName},
    repairs,
    repairs::{Fit, Order},
};

pub struct Menu {
    pub title: String,
    pub offers: Vec<Offer>,
    pub cursor: usize,
    /// The nodes that have the target.
    nodes: Vec<NodeId>,
    /// A position in `nodes`, or `None` for all of them.
    chosen: Option<usize>,
    /// Some node cannot be read, so "all" has to name the others.
    is_partial: bool,
}

pub struct Offer {
    pub name: String,
    pub about: String,
    choice: Choice,
}

enum Choice {
    /// Its nodes follow from what it is.
    Whole(Request),
    OnChosenNodes(Order),
    /// The actions that nothing points to, behind one line.
    Others(Vec<Offer>),
}

/// What `f` plans: the finding's first remedy. A kill that no finding calls for is left to the menu.
pub fn recommended(scene: &Scene, focus: &Focus) -> Option<Request> {
    let fix = finding(scene, focus)
        .and_then(|finding| Some(fix(finding, repairs::recommended(finding)?.to_string())));
    let own = focus.order.clone().filter(|order| order.action == repairs::DISABLE_FAILPOINT);
    fix.or(own.map(|order| own_request(focus, order)))
}

impl Menu {
    /// `None` where there is nothing to offer.
    pub fn new(scene: &Scene, focus: &Focus) -> Option<Self> {
        let table = focus.about.table.as_ref();
        let replicas = table.map(|table| scene.history.tables_named(table)).unwrap_or_default();
        let offers = Some(offers(scene, focus, &replicas)).filter(|offers| !offers.is_empty())?;
        let has_target = |node: &&NodeHistory| {
            node.is_up() && table.is_none_or(|table| node.replica(table).is_some())
        };
        let nodes: Vec<_> =
            scene.history.nodes().filter(has_target).map(|node| node.id.clone()).collect();
        let subject = table.map(|table| format!(" on {table}")).unwrap_or_default();
        Some(Self {
            title: format!("Actions{subject}, best first"),
            offers,
            cursor: 0,
            chosen: nodes.iter().position(|node| Some(node) == focus.about.node.as_ref()),
            nodes,
            is_partial: scene.history.nodes().any(|node| !node.is_up()),
        })
    }

    pub fn step(&mut self, motion: Motion) {
        self.cursor = motion.from(self.cursor, 10).min(self.offers.len() - 1);
    }

    /// Goes round: all nodes, and then each.
    pub fn choose_node(&mut self, by: isize) {
        let (choices, current) =
            (self.nodes.len() + 1, self.chosen.map_or(0, |position| position + 1));
        self.chosen = ((current + choices).saturating_add_signed(by) % choices).checked_sub(1);
    }

    /// Where the selected offer would run.
    pub fn reach(&self) -> String {
        match (&self.offers[self.cursor].choice, self.chosen) {
            (Choice::Whole(Request::Act { nodes, .. }), _) if nodes.len() == 1 => {
                format!("On {}.", nodes[0])
            }
            (Choice::Whole(_), _) => "On the nodes that need it. The plan names them.".into(),
            (Choice::Others(_), _) => "Enter lists them.".into(),
            (Choice::OnChosenNodes(_), Some(position)) => {
                format!("On ◀ {} only ▶", self.nodes[position])
            }
            (Choice::OnChosenNodes(_), None) if self.is_partial => {
                format!("On ◀ all nodes that are up ({}) ▶", self.nodes.len())
            }
            (Choice::OnChosenNodes(_), None) => format!("On ◀ all nodes ({}) ▶", self.nodes.len()),
        }
    }

    /// `None` if the choice only opened more offers.
    pub fn accept(&mut self) -> Option<Request> {
        match &mut self.offers[self.cursor].choice {
            Choice::Whole(request) => Some(request.clone()),
            Choice::OnChosenNodes(order) => {
                let nodes = match self.chosen {
                    Some(position) => vec![self.nodes[position].clone()],
                    None if self.is_partial => self.nodes.clone(),
                    None => Vec::new(),
                };
                Some(Request::Act { order: order.clone(), nodes })
            }
            Choice::Others(others) => {
                let others = std::mem::take(others);
                self.offers.splice(self.cursor..=self.cursor, others);
                None
            }
        }
    }
}

impl Offer {
    fn of(order: Order, choice: impl FnOnce(Order) -> Choice) -> Self {
        Self { name: order.action.to_string(), about: describe(&order), choice: choice(order) }
    }

    fn others(table: &TableName, others: Vec<Self>) -> Self {
        let about = format!("Other actions. Nothing seen on {table} calls for them.");
        Self { name: format!("+{} more", others.len()), about, choice: Choice::Others(others) }
    }
}

/// The finding's remedies, the row's own action, and then what can be done to its table.
fn offers(scene: &Scene, focus: &Focus, replicas: &[Replica<'_>]) -> Vec<Offer> {
    let finding = finding(scene, focus);
    let mut offers: Vec<_> = finding.into_iter().flat_map(remedies_of).collect();
    let lacks_a_remedy = finding.is_some_and(Finding::is_alarm) && offers.is_empty();
    match focus.order.clone() {
        Some(order) if order.action == repairs::DISABLE_FAILPOINT => {
            offers.push(Offer::of(order, Choice::OnChosenNodes))
        }
        Some(order) => {
            offers.push(Offer::of(order, |order| Choice::Whole(own_request(focus, order))))
        }
        None if lacks_a_remedy => offers.extend(kills(scene, replicas)),
        None => {}
    }
    let Some(replica) = replicas.first() else { return offers };
    let mut orders = Order::all_for(*replica);
    if finding.is_some_and(|finding| finding.export().is_some())
        || focus.order.as_ref().is_some_and(|order| order.action == repairs::KILL_EXPORT)
    {
        // Of all that can be done to a table, only STOP MOVES bears on its exports.
        orders.retain(|order| order.action == repairs::START_MOVES && fits(order, replicas));
    }
    let (fitting, others): (Vec<_>, Vec<_>) =
        orders.into_iter().partition(|order| fits(order, replicas));
    let on_nodes = |orders: Vec<Order>| {
        orders.into_iter().map(|order| Offer::of(order, Choice::OnChosenNodes))
    };
    offers.extend(on_nodes(fitting));
    if offers.is_empty() {
        offers.extend(on_nodes(others));
    } else if !others.is_empty() {
        offers.push(Offer::others(replica.name(), on_nodes(others).collect()));
    }
    offers
}

fn finding<'a>(scene: &'a Scene, focus: &Focus) -> Option<&'a Finding> {
    scene.diagnosis.finding(focus.finding.as_ref()?)
}

fn fix(finding: &Finding, remedy: String) -> Request {
    Request::Fix { finding: finding.id.clone(), remedy: Some(remedy) }
}

fn own_request(focus: &Focus, order: Order) -> Request {
    Request::Act { order, nodes: focus.about.node.iter().cloned().collect() }
}

fn remedies_of(finding: &Finding) -> impl Iterator<Item = Offer> {
    repairs::of_finding(finding).into_iter().enumerate().map(|(index, remedy)| {
        let mark = if index == 0 && finding.is_alarm() { "Recommended. " } else { "" };
        let about = format!("{mark}{}", remedy.summary);
        Offer { choice: Choice::Whole(fix(finding, remedy.name.clone())), name: remedy.name, about }
    })
}

/// One for each unfinished mutation of each shard, where no finding singles one out.
fn kills(scene: &Scene, replicas: &[Replica<'_>]) -> Vec<Offer> {
    let has_any =
        |replica: &Replica<'_>| replica.mutations().fresh().is_some_and(|all| !all.is_empty());
    let shards = scene
        .history
        .replica_sets(replicas)
        .into_iter()
        .filter_map(|set| set.into_iter().find(has_any));
    let all = shards.flat_map(|replica| {
        replica.mutations().fresh_rows().iter().map(move |mutation| (replica, mutation))
    });
    let kill = |(replica, mutation): (Replica<'_>, &Mutation)| {
        let order = repairs::KILL_MUTATION.on(replica.name()).about(&mutation.id);
        let offer = Offer::of(order, |order| {
            Choice::Whole(Request::Act { order, nodes: vec![replica.id().clone()] })
        });
        Offer { about: format!("{}: {}", offer.about, mutation.command_in_brief(200)), ..offer }
    };
    all.map(kill).collect()
}

/// Whether anything seen on these replicas is what the order is for.
fn fits(order: &Order, replicas: &[Replica<'_>]) -> bool {
    replicas.iter().any(|&replica| order.action.fit(replica) == Fit::CalledFor)
}

fn describe(order: &Order) -> String {
    let help = order.action.about().help;
    match &order.item {
        Some(item) => format!("{help} {item}"),
        None => help,
    }
}
