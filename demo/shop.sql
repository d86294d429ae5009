CREATE TABLE customers (
  id INT PRIMARY KEY AUTO_INCREMENT,
  name VARCHAR(80) NOT NULL,
  email VARCHAR(120) NOT NULL UNIQUE,
  password_hash CHAR(64) NOT NULL
);

CREATE TABLE products (
  id INT PRIMARY KEY AUTO_INCREMENT,
  name VARCHAR(80) NOT NULL,
  price DECIMAL(8, 2) NOT NULL,
  sold INT NOT NULL DEFAULT 0
);

CREATE TABLE orders (
  id INT PRIMARY KEY AUTO_INCREMENT,
  customer_id INT NOT NULL,
  status ENUM('placed', 'shipped') NOT NULL DEFAULT 'placed',
  total DECIMAL(10, 2) NOT NULL,
  placed_at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
  FOREIGN KEY (customer_id) REFERENCES customers (id)
);

CREATE TABLE order_items (
  order_id INT NOT NULL,
  product_id INT NOT NULL,
  quantity INT NOT NULL,
  PRIMARY KEY (order_id, product_id),
  FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE,
  FOREIGN KEY (product_id) REFERENCES products (id)
);

INSERT INTO customers (name, email, password_hash)
SELECT CONCAT('Customer ', seq), CONCAT('customer', seq, '@example.com'), SHA2(seq, 256)
FROM seq_1_to_200;

INSERT INTO products (name, price) VALUES
  ('Canoe paddle', 54.00), ('Dry bag', 18.50), ('Wading boots', 129.00), ('River map', 9.95),
  ('Camp kettle', 24.00), ('Throw rope', 32.75), ('Head torch', 27.90), ('Wool socks', 12.00);
