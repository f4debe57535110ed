//! The kinds of tokens and of nodes.

use logos::Logos;

macro_rules! kinds {
    ($($(#[$attribute:meta])* $name:ident),* $(,)?) => {
        /// A node's comment lists its child nodes; `?` marks an optional one and `*` any number.
        #[derive(Logos, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind { $($(#[$attribute])* $name),* }

        impl Kind {
            pub(crate) const ALL: &[Kind] = &[$(Kind::$name),*];
        }
    };
}

kinds! {
    #[regex(r"[\s&&[^\n\r]]+")] Space,
    #[regex(r"\r\n|\n|\r")] Newline,
    #[regex(r"//[^\n\r]*", allow_greedy = true)] Comment,
    /// Keywords are words too: only their position makes them keywords.
    #[regex(r"[\p{XID_Start}_]\p{XID_Continue}*")] Word,
    #[regex(r"`[^`\n\r]+`")] QuotedName,
    /// An integer, a float or a duration.
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*)?([eE][+-][0-9])?[0-9a-zA-Z_]*")] Number,
    #[regex(r#""([^"\\\n\r]|\\[^\n\r])*""#)] Text,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token("::")] Colons,
    #[token(".")] Dot,
    #[token("..")] Dots,
    #[token("=")] Equals,
    #[token("->")] Arrow,
    #[token("=>")] FatArrow,
    #[token("==")] Same,
    #[token("!=")] Differs,
    #[token("<")] Less,
    #[token("<=")] AtMost,
    #[token(">")] Greater,
    #[token(">=")] AtLeast,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("%")] Percent,
    #[token("!")] Bang,
    #[token("&&")] AndAnd,
    #[token("||")] OrOr,
    Unknown,
    End,

    /// Items.
    File,
    /// Text that could not be parsed, or the position of something that is missing.
    Error,
    /// No child nodes: one word or quoted name.
    Name,
    /// Name*: `a::b::c`.
    Path,

    /// Path.
    Use,
    /// Name, Annotation?, Initial.
    Const,
    /// Name, type.
    Alias,
    /// Name, Generics?, Variant*.
    Enum,
    /// Name, Params?.
    Variant,
    /// Name, Generics?, Params.
    Record,
    /// Name, Generics?, Params, Returns?, Block.
    Fn,
    /// Name, Params, Returns?, InCheck?.
    Extern,
    /// Name, Generics?, Params?, Extends?, Implements?, Members.
    Class,
    /// Name, Generics?, Members.
    Interface,
    /// Name, Members.
    System,
    /// Name, Initial? (the formula).
    Property,

    /// Name*.
    Generics,
    /// Param*.
    Params,
    /// Name, type.
    Param,
    /// A type.
    Annotation,
    /// A type.
    Returns,
    /// An expression.
    Initial,
    /// An expression.
    InCheck,
    /// An expression, after `when` or `if`.
    Guard,
    /// An expression, after `*`.
    Times,
    /// NamedType, Args?.
    Extends,
    /// NamedType*.
    Implements,
    /// Members.
    Members,

    /// Name, Annotation?, Initial?.
    Place,
    /// Name, Annotation?, Initial?.
    Queue,
    /// Name, Annotation?, Initial.
    Var,
    /// Name, Initial: a value that the object keeps for life.
    Fixed,
    /// Name?, Block.
    Transition,
    /// Name?, Block.
    Process,
    /// Name, Params?, Block?.
    Port,
    /// Name, Params?, Returns?, Block?.
    Method,
    /// Guard.
    Rest,

    /// Path, type*.
    NamedType,
    /// Two expressions.
    RangeType,
    /// Types.
    TupleType,

    /// Statements.
    Block,
    /// Pattern, expression.
    Let,
    /// Two expressions.
    Assign,
    /// Name, Args?, Times?, Guard?.
    Take,
    /// Name, Args?, Guard?.
    Read,
    /// Name, Args?, Times?.
    Put,
    /// Name.
    Clear,
    /// A Block or an expression.
    Not,
    /// An expression.
    When,
    /// Pattern, expression, Guard?.
    Pick,
    /// An expression, and perhaps a message.
    Assert,
    /// An expression.
    After,
    /// An expression?
    Return,
    Stop,
    /// Name?, Block.
    Loop,
    /// An expression, Block.
    While,
    /// Pattern, expression, Block.
    For,
    /// Name?.
    Break,
    /// Name?.
    Continue,
    /// Block*.
    Par,
    /// Block*.
    Choice,
    /// Block.
    Atomic,

    /// No child nodes: a number or a text.
    Literal,
    /// Expressions; one without a comma is only in parentheses.
    Tuple,
    /// Expressions.
    List,
    /// Expressions.
    Set,
    /// Keys and values in turn.
    Map,
        /// Expression, pattern, expression, Guard?. In braces it is a set.
    Comprehension,
    /// An expression.
    Unary,
    /// Operands, with operators of one precedence between them.
    Binary,
    /// An expression, Args.
    Call,
    /// Expressions, Labelled or Typed.
    Args,
    /// Name, expression.
    Labelled,
    /// Name, type: a pattern that always binds.
    Typed,
    /// An expression, Name.
    Field,
    /// Two expressions.
    Index,
        /// NamedType, Args?.
    New,
    /// Name, Args?.
    Drain,
    /// An expression, Block, and perhaps a Block or an If.
    If,
    /// An expression, Arm*.
    Match,
    /// Pattern, Guard?, Block (which may lack braces).
    Arm,
    /// Pattern, expression, expression: `forall` or `exists`.
    Quantifier,
    /// An operand, or two around `U`, `B`, `R` or `W`.
    Temporal,

    /// Name, Generics?, Params?, Returns?, At?, Block. A parameter may have At and Initial.
    Protocol,
    /// Name.
    ActParam,
    /// Name: the role that does something.
    At,
    /// Role*, Block?.
    Roles,
    /// Name, Size?, Annotation? (a Name), Is?.
    Role,
    /// Bounds.
    Size,
    /// Name.
    Is,
    /// The least and perhaps the most, as expressions; none for a lone `*`.
    Bounds,
    /// Names and expressions in turn.
    CheckWith,
    /// Name*.
    Channels,
    /// An expression.
    Expires,
    /// Two groups, Name, Args?, Guard?.
    Message,

    /// Name.
    Key,
    /// Name: a set with its dropped members.
    All,
    /// Block*.
    Some,
    /// Bounds, At?, Block, Block?.
    Repeat,
    /// Name, a group, Block.
    Each,
    /// Name, Bounds, a group, At?.
    PickGroup,
    /// Name, Name (of a set), At?.
    GroupVar,
    /// Name.
    Drop,
    /// An expression, At?, Block, Block?.
    Within,
    /// At?, Block, Message?, Block?.
    Try,
    Fail,
    Wait,
    /// Name, Name?, Block.
    Late,
    /// NamedType, Args?.
    Do,
    /// Do, and perhaps a Name and an expression.
    Spawn,
    /// `end` or `may end`.
    Finish,

    /// Variant*, each perhaps with a Last.
    Facts,
    /// An expression: how many are remembered.
    Last,
    /// Name: of a requirement.
    Named,
    /// An expression: the text that explains a violation.
    Reason,
    /// Name, then Initial; or Args? of Labelled and Name, Guard?, Deadline? (after `until`).
    Wire,
    /// Name, Params?, Terms.
    Commitment,
    /// Name, Name, an expression, Deadline?, Guard?. A guard has an expression and Deadline?.
    Terms,
    /// An expression.
    Deadline,
    /// Message, Block? of Effect.
    Action,
    /// Named?; expressions or Terms; Name?, Guard?, Reason?. Also `initially` and `goal`.
    Effect,
    /// Name, a formula.
    Law,
    /// Name, Per?, Trigger, Alternative*, Reason?. Also `prefer`.
    Expect,
    /// Name*.
    Per,
    /// Event*, Guard?.
    Trigger,
    /// Expectation*.
    Alternative,
    /// Event*, Deadline?, Guard?.
    Expectation,
    /// Ends?, Name, Args?, At?.
    Event,
    /// Name, Name.
    Ends,
    /// Program, a formula: `[program] f` or `<program> f`.
    Modal,
    /// Programs with `;` or `+` between them, or one with `*` after it or in brackets; or else Name, Args?.
    Program,
        /// Name, a formula: one role's own.
    Local,

    /// Name, Params?, Extends*, Plays?, Members.
    Agent,
    /// RoleOf*.
    Plays,
    /// Path, Name: a role of a protocol. As a type, a conversation in that role.
    RoleOf,
    /// Name, Annotation?, Initial?.
    Belief,
    /// That: what an agent believes at first.
    Assumed,
    /// Name, Args?, Until?, Unless?.
    Goal,
    /// Name, Params?, Until?, Unless?.
    Subgoal,
    /// An expression.
    Until,
    /// An expression.
    Unless,
    /// Name, Cue, Guard?, Priority?, Block. Also a metaplan.
    Plan,
    /// An expression.
    Priority,
    /// Name, Cue?, Guard?, Block.
    Refine,
    /// After `on percept`, a pattern; after `on add`, perhaps a That. Otherwise Via?, Path? (a protocol), Phrase, Peer?.
    Cue,
    /// Name, Args?: an act, a goal or a belief.
    Phrase,
    /// Path: a conversation.
    Via,
    /// An expression or a pattern, after `to` or `from`.
    Peer,
    /// Phrase, Peer?, Block: a message processing unit.
    Unit,
    /// NamedType.
    Planner,
    /// Name.
    Without,
    /// Via?, Phrase, Peer?. Also `broadcast`.
    Send,
    /// Via?, Hear*.
    Receive,
    /// Phrase or After, Peer?, Guard?, Block.
    Hear,
    /// Phrase. Also `pursue`.
    Achieve,
    /// Phrase or That: `add`, `remove` or `set`.
    Revise,
    /// Name.
    Adopt,
    /// Guard or Cue: `fail`, `succeed`, `suspend` or `wake`.
    Turn,
    /// Path, Args.
    Start,
    /// RoleOf, Args?.
    External,
    /// Two expressions, Peer?: `believes` and the like, or `sends`.
    Attitude,

    /// An expression, which is read as a claim.
    That,
    /// Name, Extends?, Members.
    Semantics,
    /// NamedType: the semantics of a system.
    Adheres,
    /// Name, Params?, Parties?, Block.
    Performative,
    /// The sender's Name, and the receiver's.
    Parties,
    /// Expressions: `pre`, `effect`, `completion` or `means`.
    Clause,
    /// Name, Params?, Over?, Members.
    Tier,
    /// NamedType*.
    Over,
    /// Pattern, Guard?, Block: `on input`, `on event` or `on update`.
    Reaction,
    /// An expression: `output`, `raise` or `lower`.
    Handover,
    /// Two expressions.
    Refines,
}

impl Kind {
    pub(crate) fn is_trivia(self) -> bool {
        matches!(self, Self::Space | Self::Newline | Self::Comment)
    }
}
