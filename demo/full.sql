CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(80) NOT NULL);
CREATE TABLE orders (
  id INT PRIMARY KEY,
  customer_id INT NOT NULL,
  status VARCHAR(16) NOT NULL,
  total DECIMAL(10, 2) NOT NULL
);
INSERT INTO customers VALUES (7, 'Ada'), (8, 'Grace');
