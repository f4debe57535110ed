// The peer's side of tenders.cq. The benchmark gives it the beliefs `bidder`, `bidders` and `rounds`.
+!tender(Task) : rounds(Task) <- +finished.
+!tender(Task) : bidders(Count) <-
  +state(Count, 1000, nobody);
  .broadcast(achieve, cfp(Task)).

+!propose(Task, Price)[source(Bidder)] <- !weigh(Task, Price, Bidder).

+!weigh(Task, Price, Bidder) : state(Unheard, Best, Winner) & Price < Best <-
  -state(Unheard, Best, Winner);
  +state(Unheard - 1, Price, Bidder);
  !decide(Task).
+!weigh(Task, Price, Bidder) : state(Unheard, Best, Winner) <-
  -state(Unheard, Best, Winner);
  +state(Unheard - 1, Best, Winner);
  !decide(Task).

+!decide(Task) : state(0, Best, Winner) <-
  -state(0, Best, Winner);
  .send(Winner, achieve, accept_proposal(Task));
  for (bidder(Other) & Other \== Winner) { .send(Other, achieve, reject_proposal(Task)); }.
+!decide(Task).

+!inform(Task) <- !!tender(Task + 1).
