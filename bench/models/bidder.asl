// The peer's side of tenders.cq. The benchmark gives it the belief `skill`.
+!cfp(Task)[source(Manager)] : skill(Skill) <- .send(Manager, achieve, propose(Task, (Task * 7 + Skill * 13) mod 100)).
+!accept_proposal(Task)[source(Manager)] <- .send(Manager, achieve, inform(Task)).
+!reject_proposal(Task).
