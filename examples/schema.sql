CREATE TABLE actor (actor_id int PRIMARY KEY, name text NOT NULL);
INSERT INTO actor VALUES (1, 'Penelope'), (2, 'Nick');
