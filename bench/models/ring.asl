// The peer's side of ring.cq. The benchmark gives each agent its belief `next`.
+!token(0).
+!token(Left) <- ?next(Other); .send(Other, achieve, token(Left - 1)).
