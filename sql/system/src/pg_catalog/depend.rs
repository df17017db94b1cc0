//! Dependencies, in the shape that PostgreSQL records them. pg_dump orders a dump by them, and dbt finds views by them.

use std::collections::BTreeSet;

use fulmar_state::{Dependency, FIRST_USER_OID, Holder, Object, Reference, RoleId, SchemaId, TableId};

use super::attribute::defaults;
use crate::address::Address;
use crate::built_in::{FULMAR_EXTENSION, class};
use crate::constraint::{Constraint, Rule};
use crate::{Names, Relation, Source, SystemTable, TableIndex};

/// The values of `deptype`.
const NORMAL: char = 'n';
/// It goes with what it depends on.
const AUTOMATIC: char = 'a';
/// It is a part of that, and cannot go alone.
const INTERNAL: char = 'i';
const MEMBER: char = 'e';

struct Graph<'a> {
    names: Names<'a>,
    edges: BTreeSet<(Address, Address, char)>,
}

impl<'a> Graph<'a> {
    fn of(names: Names<'a>) -> Self {
        let mut graph = Self { names, edges: BTreeSet::new() };
        let own = SystemTable::all().iter().filter(|system| system.table.schema == SchemaId::FULMAR);
        let own = own.map(|system| Address::new(class::CLASS, system.table.id.0));
        for member in own.chain([Address::new(class::NAMESPACE, SchemaId::FULMAR.0)]) {
            graph.add(member, Address::new(class::EXTENSION, FULMAR_EXTENSION), MEMBER);
        }
        names.user_relations().for_each(|relation| graph.add_relation(relation));
        names.constraints().for_each(|constraint| graph.add_constraint(constraint));
        names.catalog.objects().for_each(|object| graph.add_object(object));
        for (relation, column, expression) in defaults(names) {
            let (default, is_generated) = (Address::new(class::ATTRDEF, column.oid), column.generated.is_some());
            graph.add(default, Address::column(relation, column.id), if is_generated { INTERNAL } else { AUTOMATIC });
            expression.references().for_each(|reference| graph.add_need(default, reference));
        }
        graph
    }

    fn add(&mut self, dependent: Address, on: Address, kind: char) {
        self.edges.insert((dependent, on, kind));
    }

    fn add_need(&mut self, dependent: Address, on: Reference) {
        let on = self.names.referent(on).filter(|on| !on.is_shared());
        self.edges.extend(on.map(|on| (dependent, on, NORMAL)));
    }

    fn add_object(&mut self, object: &Object) {
        let Some(whole) = self.names.address(object.oid()).filter(|whole| whole.class != class::CLASS) else { return };
        for Dependency { on, .. } in self.names.catalog.dependencies(whole.oid) {
            self.add_need(whole, on);
        }
        if let Object::Enum(_) = object {
            self.add(Address::new(class::TYPE, whole.oid + 1), whole, INTERNAL);
        }
    }

    fn add_relation(&mut self, relation: Relation<'a>) {
        let (oid, whole) = (relation.oid(), Address::new(class::CLASS, relation.oid()));
        if let Relation::Index(index) = relation {
            return self.add_index(index);
        }
        self.add_need(whole, Reference::to(relation.schema().0));
        if let Some((row, array)) = relation.row_types() {
            self.add(Address::new(class::TYPE, row), whole, INTERNAL);
            self.add(Address::new(class::TYPE, array), Address::new(class::TYPE, row), INTERNAL);
        }
        for column in relation.columns().filter(|column| column.ty.oid() >= FIRST_USER_OID) {
            self.add(Address::column(oid, column.id), Address::new(class::TYPE, column.ty.oid()), NORMAL);
        }
        if relation.query().is_some() {
            let rule = Address::new(class::REWRITE, relation.rule_oid());
            self.add(rule, whole, INTERNAL);
            let needs = self.names.catalog.dependencies(oid).into_iter().filter(|need| need.holder == Holder::Query);
            let needs: Vec<_> = needs.map(|need| need.on).collect();
            let by_column: BTreeSet<_> = needs.iter().filter(|on| on.column.is_some()).map(|on| on.oid).collect();
            for on in needs.into_iter().filter(|on| on.column.is_some() || !by_column.contains(&on.oid)) {
                self.add_need(rule, on);
            }
        }
        if let Relation::Sequence(sequence) = relation
            && let Some((table, column)) = sequence.owner
        {
            let kind = if self.names.is_identity(sequence) { INTERNAL } else { AUTOMATIC };
            self.add(whole, Address::column(table.0, column), kind);
        }
    }

    fn add_index(&mut self, index: TableIndex<'a>) {
        let (whole, table) = (Address::new(class::CLASS, index.oid), index.table.id);
        if index.key().is_some_and(|key| key.is_constraint) {
            return self.add(whole, Address::new(class::CONSTRAINT, index.oid + 1), INTERNAL);
        }
        let (own, others): (Vec<_>, _) =
            index.definition().references(table).into_iter().partition(|on| on.oid == table.0);
        self.add_to_columns(whole, table, own.iter().filter_map(|on| on.column).collect());
        others.into_iter().for_each(|on| self.add_need(whole, on));
    }

    fn add_constraint(&mut self, constraint: Constraint<'a>) {
        let whole = Address::new(class::CONSTRAINT, constraint.oid());
        self.add_to_columns(whole, constraint.table.id, constraint.columns());
        match constraint.rule {
            Rule::Check(check) => check.expr.references().for_each(|on| self.add_need(whole, on)),
            Rule::Foreign(key) => {
                key.referenced.iter().for_each(|&id| self.add(whole, Address::column(key.references.0, id), NORMAL));
                let index = constraint.target(self.names.catalog).map(|(_, key)| Address::new(class::CLASS, key.oid));
                self.edges.extend(index.map(|index| (whole, index, NORMAL)));
            }
            Rule::NotNull(_) | Rule::Key(_) => {}
        }
    }

    /// With no columns, to the table itself.
    fn add_to_columns(&mut self, part: Address, table: TableId, columns: Vec<u32>) {
        for column in if columns.is_empty() { vec![0] } else { columns } {
            self.add(part, Address::column(table.0, column), AUTOMATIC);
        }
    }
}

rows!(pg_depend, Definitions, |Source { names, .. }| for (dependent, on, kind) in Graph::of(names).edges => {
    classid = dependent.class,
    objid = dependent.oid,
    objsubid = dependent.column,
    refclassid = on.class,
    refobjid = on.oid,
    refobjsubid = on.column,
    deptype = kind,
});

/// The owner of each object of this database or of none, and the roles in its grants.
fn role_uses(names: Names<'_>) -> BTreeSet<(Address, RoleId, char)> {
    let mut uses = BTreeSet::new();
    for (oid, properties) in names.catalog.all_properties().filter(|(oid, _)| names.catalog.whole_of(*oid) == *oid) {
        let Some(address) = names.address(oid).filter(|address| address.class != class::AUTHID) else { continue };
        let roles = properties.roles().filter(|role| role.0 >= FIRST_USER_OID);
        uses.extend(roles.map(|role| (address, role, if role == properties.owner { 'o' } else { 'a' })));
    }
    uses
}

rows!(pg_shdepend, Definitions, |Source { names, viewpoint, .. }| for (object, role, kind) in role_uses(names) => {
    dbid = if object.is_shared() { 0 } else { viewpoint.database.0 },
    classid = object.class,
    objid = object.oid,
    refclassid = class::AUTHID,
    refobjid = role,
    deptype = kind,
});
