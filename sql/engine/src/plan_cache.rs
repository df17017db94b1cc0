//! Plans shared by all sessions, so that a text is parsed and bound once however many clients send it.
//!
//! Nothing is removed on DDL. A plan names the schema epoch that it was bound in, whoever finds it compares that with
//! their own, and a stale plan is replaced by its successor. Roles and grants are part of the schema, and the rest of
//! what names and privileges depend on is the viewpoint, which is part of the key.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fulmar_state::Viewpoint;
use fulmar_types::Type;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::plan::Plan;
use crate::settings::Values;

const CAPACITY_BYTES: u64 = 64 << 20;
/// A longer text is nearly always data, and is not sent twice.
const MAX_TEXT_BYTES: usize = 16 << 10;
/// Rough sizes of a plan with its syntax tree.
const BYTES_PER_PLAN: u64 = 8 << 10;
const BYTES_PER_TEXT_BYTE: u64 = 128;
const MAX_VIEWPOINTS: usize = 4096;

/// Stands for one [`Viewpoint`], and is quicker to compare. A viewpoint that was long unused may get a second one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ViewpointId(u64);

/// What a client has asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Request<'a> {
    pub sql: &'a str,
    /// Absent in the simple protocol, which has no parameters.
    pub declared: Option<&'a [Option<Type>]>,
    /// Whether `sql` is the [template](fulmar_binder::Template) of the client's text.
    pub is_template: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Key {
    viewpoint: ViewpointId,
    sql: Box<str>,
    declared: Option<Box<[Option<Type>]>>,
    is_template: bool,
}

impl Key {
    /// `None` if the text is not worth keeping.
    pub fn new(Request { sql, declared, is_template }: Request<'_>, viewpoint: ViewpointId) -> Option<Self> {
        is_worth_keeping(sql).then(|| Self {
            viewpoint,
            sql: sql.into(),
            declared: declared.map(Box::from),
            is_template,
        })
    }

    pub fn request(&self) -> Request<'_> {
        Request { sql: &self.sql, declared: self.declared.as_deref(), is_template: self.is_template }
    }
}

pub fn is_worth_keeping(sql: &str) -> bool {
    sql.len() <= MAX_TEXT_BYTES
}

#[derive(Clone)]
struct Entry {
    plan: Arc<Plan>,
    /// The settings that its date and time literals were read under, if it has any.
    settings: Option<Arc<Values>>,
}

#[derive(Clone, Default)]
struct ByText;

impl Weighter<Arc<Key>, Entry> for ByText {
    fn weight(&self, key: &Arc<Key>, _: &Entry) -> u64 {
        let parameters = key.declared.as_ref().map_or(0, |declared| declared.len());
        BYTES_PER_PLAN + BYTES_PER_TEXT_BYTE * (key.sql.len() + parameters) as u64
    }
}

pub struct PlanCache {
    plans: Cache<Arc<Key>, Entry, ByText>,
    viewpoints: Cache<Viewpoint, ViewpointId>,
    next_viewpoint: AtomicU64,
}

impl Default for PlanCache {
    fn default() -> Self {
        Self {
            plans: Cache::with_weighter((CAPACITY_BYTES / BYTES_PER_PLAN) as usize, CAPACITY_BYTES, ByText),
            viewpoints: Cache::new(MAX_VIEWPOINTS),
            next_viewpoint: AtomicU64::new(0),
        }
    }
}

impl PlanCache {
    pub fn id_of(&self, viewpoint: &Viewpoint) -> ViewpointId {
        self.viewpoints.get(viewpoint).unwrap_or_else(|| {
            let id = ViewpointId(self.next_viewpoint.fetch_add(1, Ordering::Relaxed));
            self.viewpoints.insert(viewpoint.clone(), id);
            id
        })
    }

    /// A plan that holds under `settings`, though perhaps of an old schema.
    pub fn get(&self, key: &Key, settings: &Values) -> Option<Arc<Plan>> {
        let entry = self.plans.get(key)?;
        let reads_alike = |theirs: Arc<Values>| {
            ["TimeZone", "DateStyle", "IntervalStyle"].iter().all(|name| theirs.get(name) == settings.get(name))
        };
        entry.settings.is_none_or(reads_alike).then_some(entry.plan)
    }

    pub fn insert(&self, key: Arc<Key>, plan: &Arc<Plan>, settings: &Arc<Values>) {
        if !plan.bound.reads_clock {
            let settings = plan.bound.reads_style.then(|| settings.clone());
            self.plans.insert(key, Entry { plan: plan.clone(), settings });
        }
    }
}
