//! Reads INSERT, UPDATE, DELETE and MERGE, and a statement's own WITH clause.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{Ident, JoinConstraint, With};

use super::cursor::Cursor;
use super::keywords;
use super::modify_syntax::{
    Assignment, Body, Columns, ConflictSyntax, ConflictTarget, Found, Modifying, Overriding, Returning, Selection,
    Then, When, WithEntry, WriteKind, WriteSyntax,
};
use super::syntax::{Positioned, QualifiedName, Syntax};

impl Cursor {
    /// A query or a write, with or without WITH.
    pub fn data_statement(&mut self) -> Result<Syntax> {
        Ok(match self.modifying(Self::outermost_with_entry)? {
            Modifying { with, body: Body::Query(query), .. } if with.is_empty() => Syntax::Query(query),
            statement => Syntax::Modifying(Box::new(statement)),
        })
    }

    /// If nothing writes, the WITH clause goes into the query.
    fn modifying(&mut self, entry: fn(&mut Self) -> Result<WithEntry>) -> Result<Modifying> {
        let has_with = self.eat("with");
        let recursive = has_with && self.eat_recursive();
        let mut with = if has_with { self.list(entry)? } else { Vec::new() };
        let mut body = match self.spelling(0) {
            "insert" | "update" | "delete" | "merge" => Body::Write(Box::new(self.write()?)),
            "with" => return Err(self.unexpected()),
            _ => Body::Query(self.query()?),
        };
        if let Body::Query(query) = &mut body
            && has_with
            && with.iter().all(|entry| matches!(entry, WithEntry::Query(_)))
        {
            let queries = with.drain(..).filter_map(|entry| match entry {
                WithEntry::Query(cte) => Some(*cte),
                WithEntry::Write(..) => None,
            });
            query.with = Some(With { with_token: AttachedToken::empty(), recursive, cte_tables: queries.collect() });
        }
        Ok(Modifying { recursive, with, body })
    }

    /// Only here may a query of WITH be a write.
    fn outermost_with_entry(&mut self) -> Result<WithEntry> {
        let (alias, materialized) = self.with_entry_head()?;
        self.expect("(")?;
        let statement = self.modifying(Self::inner_with_entry)?;
        self.expect(")")?;
        Ok(match statement.body {
            Body::Query(query) => WithEntry::Query(Box::new(self.with_entry_tail(alias, materialized, query)?)),
            Body::Write(_) => WithEntry::Write(alias, Box::new(statement)),
        })
    }

    fn inner_with_entry(&mut self) -> Result<WithEntry> {
        self.with_entry().map(|cte| WithEntry::Query(Box::new(cte)))
    }

    fn write(&mut self) -> Result<WriteSyntax> {
        let command = self.label()?.value;
        match command.as_str() {
            "insert" | "merge" => self.expect("into")?,
            "delete" => self.expect("from")?,
            _ => {}
        }
        let is_insert = command == "insert";
        let table = if is_insert { self.qualified_name()? } else { self.changed_table()? };
        let at_bare_alias = |cursor: &Self| {
            let word = cursor.spelling(0);
            !is_insert && !keywords::is_reserved(word) && !matches!(word, "set" | ";" | ")")
        };
        let alias = if self.eat("as") || at_bare_alias(self) { Some(self.name()?) } else { None };
        let kind = match command.as_str() {
            "insert" => self.insert()?,
            "update" => WriteKind::Update { set: self.assignments()?, rows: self.selection("from")? },
            "delete" => WriteKind::Delete(self.selection("using")?),
            _ => self.merge()?,
        };
        let returning = if self.eat("returning") { Some(self.returning()?) } else { None };
        Ok(WriteSyntax { table, alias, kind, returning })
    }

    /// No table inherits from another, so ONLY and `*` name the same rows.
    pub fn changed_table(&mut self) -> Result<QualifiedName> {
        self.eat("only");
        let name = self.qualified_name()?;
        self.eat("*");
        Ok(name)
    }

    fn insert(&mut self) -> Result<WriteKind> {
        let into = self.filled_columns()?;
        let source = if self.eat_default_values(&into) { None } else { Some(self.query()?) };
        let on_conflict = if self.at("on conflict") { Some(Box::new(self.on_conflict()?)) } else { None };
        Ok(WriteKind::Insert { into, source, on_conflict })
    }

    fn filled_columns(&mut self) -> Result<Columns> {
        let mut listed = (1..).map(|ahead| self.spelling(ahead)).take_while(|word| !matches!(*word, ")" | ";"));
        if self.at("(") && !self.at_subquery() && listed.any(|word| word == "[") {
            return Err(self.unsupported("a subscript among the columns of INSERT"));
        }
        let names = if self.at_subquery() { Vec::new() } else { self.column_list()? };
        let overriding = if self.eat("overriding user value") {
            Some(Overriding::UserValue)
        } else {
            self.eat("overriding system value").then_some(Overriding::SystemValue)
        };
        Ok(Columns { names, overriding })
    }

    fn eat_default_values(&mut self, into: &Columns) -> bool {
        into.names.is_empty() && into.overriding.is_none() && self.eat("default values")
    }

    fn on_conflict(&mut self) -> Result<ConflictSyntax> {
        let position = self.position();
        self.expect("on conflict")?;
        let target = if self.eat("on constraint") {
            ConflictTarget::Constraint(self.name()?)
        } else if self.at("(") {
            let columns = self.parenthesized(Self::expr)?;
            ConflictTarget::Index { columns, predicate: self.expr_after("where")?.map(Box::new) }
        } else {
            ConflictTarget::Any
        };
        self.expect("do")?;
        if self.eat("nothing") {
            return Ok(ConflictSyntax { target, set: Vec::new(), condition: None, position });
        }
        self.expect("update")?;
        Ok(ConflictSyntax { target, set: self.assignments()?, condition: self.expr_after("where")?, position })
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("set")?;
        self.list(|cursor| {
            let is_row = cursor.at("(");
            let target = |cursor: &mut Self| Ok((cursor.qualified_name()?, cursor.subscripts()?));
            let targets = if is_row { cursor.parenthesized(target)? } else { vec![target(cursor)?] };
            let (columns, subscripts) = targets.into_iter().unzip();
            cursor.expect("=")?;
            Ok(Assignment { columns, subscripts, is_row, value: cursor.expr()? })
        })
    }

    fn selection(&mut self, word: &str) -> Result<Selection> {
        let from = if self.eat(word) { self.list(Self::joined_tables)? } else { Vec::new() };
        self.refuse(&["where current of"])?;
        Ok(Selection { from, condition: self.expr_after("where")?.map(Box::new) })
    }

    fn merge(&mut self) -> Result<WriteKind> {
        self.expect("using")?;
        let source = Box::new(self.joined_tables()?);
        self.expect("on")?;
        let on = Box::new(JoinConstraint::On(self.expr()?));
        let mut whens = vec![self.when()?];
        while self.at("when") {
            whens.push(self.when()?);
        }
        Ok(WriteKind::Merge { source, on, whens })
    }

    fn when(&mut self) -> Result<When> {
        self.expect("when")?;
        let negated = self.eat("not");
        self.expect("matched")?;
        let found = if !negated {
            Found::Both
        } else if self.eat("by source") {
            Found::TargetOnly
        } else {
            self.eat("by target");
            Found::SourceOnly
        };
        let condition = self.expr_after("and")?;
        self.expect("then")?;
        let then = if self.eat("do nothing") {
            Then::Nothing
        } else if found == Found::SourceOnly {
            self.merge_insert()?
        } else if self.eat("delete") {
            Then::Delete
        } else {
            self.expect("update")?;
            Then::Update(self.assignments()?)
        };
        Ok(When { found, condition, then })
    }

    fn merge_insert(&mut self) -> Result<Then> {
        self.expect("insert")?;
        let into = self.filled_columns()?;
        if self.eat_default_values(&into) {
            return Ok(Then::Insert(into, Vec::new()));
        }
        self.expect("values")?;
        Ok(Then::Insert(into, self.parenthesized(Self::expr)?))
    }

    fn returning(&mut self) -> Result<Returning> {
        let (mut old, mut new) = (None, None);
        if self.eat("with") {
            for (row, name) in self.parenthesized(Self::row_alias)? {
                if (if row.value == "old" { &mut old } else { &mut new }).replace(name).is_some() {
                    let message = format!("{} cannot be specified multiple times", row.value.to_uppercase());
                    return Err(Error::new(SqlState::SyntaxError, message).at(row.position()));
                }
            }
        }
        let items = self.list(Self::select_item)?;
        Ok(Returning { old, new, items })
    }

    fn row_alias(&mut self) -> Result<(Ident, Ident)> {
        if !self.at("old") && !self.at("new") {
            return Err(self.unexpected());
        }
        let row = self.label()?;
        self.expect("as")?;
        Ok((row, self.name()?))
    }
}
