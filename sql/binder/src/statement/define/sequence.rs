//! CREATE SEQUENCE and ALTER SEQUENCE, and the sequences of serial and identity columns.

use fulmar_state::{SchemaId, Sequence, Table, TableId};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::Definer;
use super::names::{choose_name, name_taken};
use crate::parse::define::syntax::{NamedObject, Persistence, SequenceOptions};
use crate::statement::insert::column_position;

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidParameterValue, message)
}

fn bounds(ty: Type) -> (i64, i64) {
    match ty {
        Type::Int2 => (i16::MIN.into(), i16::MAX.into()),
        Type::Int4 => (i32::MIN.into(), i32::MAX.into()),
        _ => (i64::MIN, i64::MAX),
    }
}

/// A bound that was the old type's becomes the new type's.
pub(super) fn set_type(sequence: &mut Sequence, ty: Type) {
    let (old, new) = (bounds(sequence.ty), bounds(ty));
    sequence.min = if sequence.min == old.0 { new.0 } else { sequence.min };
    sequence.max = if sequence.max == old.1 { new.1 } else { sequence.max };
    sequence.ty = ty;
}

/// Where it stands now is the engine's to check, since only that knows.
pub(super) fn check(&Sequence { ty, start, increment, min, max, cache, .. }: &Sequence) -> Result<()> {
    let (least, greatest) = bounds(ty);
    let out_of_range = |name, bound| format!("{name} ({bound}) is out of range for sequence data type {ty}");
    Err(invalid(match () {
        () if increment == 0 => "INCREMENT must not be zero".into(),
        () if !(least..=greatest).contains(&max) => out_of_range("MAXVALUE", max),
        () if !(least..=greatest).contains(&min) => out_of_range("MINVALUE", min),
        () if min >= max => format!("MINVALUE ({min}) must be less than MAXVALUE ({max})"),
        () if start < min => format!("START value ({start}) cannot be less than MINVALUE ({min})"),
        () if start > max => format!("START value ({start}) cannot be greater than MAXVALUE ({max})"),
        () if cache <= 0 => format!("CACHE ({cache}) must be greater than zero"),
        () => return Ok(()),
    }))
}

impl<'a> Definer<'a, '_> {
    pub fn create_sequence(
        &mut self,
        parts: &[Ident],
        persistence: Persistence,
        if_not_exists: bool,
        options: &SequenceOptions,
    ) -> Result<()> {
        let (schema, name) = self.place(parts, persistence)?;
        if self.catalog.relation_named(schema, name).is_some() {
            return self.skip_if(if_not_exists, name_taken(name));
        }
        let sequence = self.new_sequence(schema, name.into(), Type::Int8)?;
        self.put_with_options(sequence, options, true)
    }

    pub fn alter_sequence(&mut self, object: &NamedObject, if_exists: bool, options: &SequenceOptions) -> Result<()> {
        let Some(found) = self.resolve_altered(object, if_exists)? else { return Ok(()) };
        self.put_with_options(self.sequence(TableId(found.oid))?, options, false)
    }

    fn new_sequence(&mut self, schema: SchemaId, name: String, ty: Type) -> Result<Sequence> {
        Ok(Sequence {
            id: (self.new_id)()?,
            schema,
            name,
            ty,
            start: 1,
            increment: 1,
            min: 1,
            max: bounds(ty).1,
            cycle: false,
            cache: 1,
            owner: None,
            last: 1,
            called: false,
            epoch: 0,
            turn: 0,
            set_turn: 0,
        })
    }

    /// A new one for a column, which the caller is to put among the changes.
    pub fn owned_sequence(&mut self, table: &Table, position: usize, name: Option<&[Ident]>) -> Result<Sequence> {
        self.require_place_beside(table)?;
        let column = &table.columns[position];
        let name = match name.map(|parts| self.binder.split_name(parts)).transpose()? {
            Some((_, name)) if self.is_taken(table, name) => return Err(name_taken(name)),
            Some((_, name)) => name.into(),
            None => choose_name(&table.name, &[&column.name], "seq", |name| self.is_taken(table, name)),
        };
        let sequence = self.new_sequence(table.schema, name, column.ty)?;
        Ok(Sequence { owner: Some((table.id, column.id)), ..sequence })
    }

    /// As it is after the changes so far.
    pub fn sequence(&self, id: TableId) -> Result<Sequence> {
        let changed = self.changes.sequences.iter().find(|sequence| sequence.id == id);
        let found = changed.or_else(|| self.catalog.sequence(id).map(|sequence| &**sequence));
        found.cloned().ok_or_else(|| Error::internal("an identity column has no sequence"))
    }

    /// The identity column that it serves, if any.
    pub fn identity_of(&self, sequence: &Sequence) -> Option<(&'a Table, usize)> {
        let (table, id) = sequence.owner?;
        let table = self.catalog.table(table)?;
        let position = table.position_of_id(id)?;
        (table.columns[position].identity?.sequence == sequence.id).then_some((table, position))
    }

    /// The new epoch gives it a counter of its own, so that a rollback finds the old one as it was. An OID makes it
    /// unlike that of any other restart, even one that never commits.
    pub fn restart(&mut self, sequence: &mut Sequence, at: Option<i64>) -> Result<()> {
        sequence.epoch = ((sequence.epoch >> 32).wrapping_add(1) << 32) | u64::from((self.new_id)()?.0);
        (sequence.last, sequence.called) = (at.unwrap_or(sequence.start), false);
        (sequence.turn, sequence.set_turn) = (0, 0);
        Ok(())
    }

    fn put_with_options(&mut self, mut sequence: Sequence, options: &SequenceOptions, is_new: bool) -> Result<()> {
        if options.name.is_some() {
            return Err(Error::new(SqlState::SyntaxError, "invalid sequence option SEQUENCE NAME"));
        }
        if let Some(name) = &options.ty {
            let ty = self.binder.named_type(name)?;
            if !ty.is_integer() {
                return Err(invalid("sequence type must be smallint, integer, or bigint"));
            }
            set_type(&mut sequence, ty);
        }
        self.set_numbers(&mut sequence, options, is_new)?;
        if let Some(owner) = &options.owner {
            if let Some((table, _)) = self.identity_of(&sequence) {
                let detail = format!("Sequence \"{}\" is linked to table \"{}\".", sequence.name, table.name);
                let message = "cannot change ownership of identity sequence";
                return Err(Error::new(SqlState::FeatureNotSupported, message).detail(detail));
            }
            sequence.owner = owner.as_deref().map(|parts| self.owning_column(&sequence, parts)).transpose()?;
        }
        self.changes.put_sequence(sequence);
        Ok(())
    }

    fn owning_column(&mut self, sequence: &Sequence, parts: &[Ident]) -> Result<(TableId, u32)> {
        let [table @ .., column] = parts else { return Err(Error::internal("a name has no parts")) };
        if table.is_empty() {
            let hint = "Specify OWNED BY table.column or OWNED BY NONE.";
            return Err(Error::new(SqlState::SyntaxError, "invalid OWNED BY option").hint(hint));
        }
        let table = self.existing_table(table)?;
        let user = self.binder.settings.viewpoint.user;
        let role = self.catalog.sequence(sequence.id).map_or(user, |_| self.catalog.owner(sequence.id.0));
        if role != self.catalog.owner(table.id.0) || sequence.schema != table.schema {
            let rule = if sequence.schema == table.schema { "have same owner" } else { "be in same schema" };
            let message = format!("sequence must {rule} as table it is linked to");
            return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message));
        }
        let owner = (table.id, table.columns[column_position(&table, column)?].id);
        self.changes.referenced.push(table);
        Ok(owner)
    }

    /// The column decides the type and is the owner.
    pub fn set_identity_options(
        &mut self,
        sequence: &mut Sequence,
        options: &SequenceOptions,
        is_new: bool,
    ) -> Result<()> {
        if options.ty.is_some() || options.owner.is_some() || (options.name.is_some() && !is_new) {
            return Err(Error::new(SqlState::SyntaxError, "conflicting or redundant options"));
        }
        self.set_numbers(sequence, options, is_new)
    }

    fn set_numbers(&mut self, sequence: &mut Sequence, options: &SequenceOptions, is_new: bool) -> Result<()> {
        sequence.increment = options.increment.unwrap_or(sequence.increment);
        sequence.cycle = options.cycle.unwrap_or(sequence.cycle);
        sequence.cache = options.cache.unwrap_or(sequence.cache);
        let (ascends, (least, greatest)) = (sequence.increment > 0, bounds(sequence.ty));
        if let Some(min) = options.min.or(is_new.then_some(None)) {
            sequence.min = min.unwrap_or(if ascends { 1 } else { least });
        }
        if let Some(max) = options.max.or(is_new.then_some(None)) {
            sequence.max = max.unwrap_or(if ascends { greatest } else { -1 });
        }
        let first = if ascends { sequence.min } else { sequence.max };
        sequence.start = options.start.unwrap_or(if is_new { first } else { sequence.start });
        check(sequence)?;
        match options.restart {
            at if is_new => sequence.last = at.flatten().unwrap_or(sequence.start),
            Some(at) => self.restart(sequence, at)?,
            None => {}
        }
        Ok(())
    }
}
