# Sentence frames with slots, model-written. The corpus shows how notes are worded; these teach words that it
# has no room for, and that one frame is sensitive or not by what fills it. Entries are separated by `|`.
words:
  who: >-
    User|The user|User|He|She|{name}|{name}|{name} {surname}|The customer|Customer|The client|Mr {surname}|Mrs. {surname}|
    Dr. {surname}|User's {kin}|My {kin}|Her {kin}|His {kin}|{name}'s {kin}|The caller|Our {kin}|The employee|The tenant
  whose: User's|The user's|His|Her|My|{name}'s|{name} {surname}'s|The customer's
  name: >-
    Tomas|Maria|Priya|John|Wei|Fatima|Diego|Aisha|Lars|Kwame|Sofia|Yuki|Omar|Hannah|Raj|Elena|Chidi|Noah|Ingrid|Mateo|Zainab|
    Oleksandr|Siobhan|Thandiwe|Bartek|Nkechi|Joaquin|Anouk|Devraj|Mei|Sam|Alex|Jerry|Amelia|Svetlana|Abhinav|Emma|Yumi|Tim|
    Grace|Carol|Bill|Mark|Jasbir|Pranav|Xiomara|Eszter|Gwen|Ravi|Lucy|Deborah|Nate|Evan|Jolanta|Kofi|Mahmoud|Peter|Rachel|
    {start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|
    {start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|
    {start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}|{start}{end}
  start: An|Bri|Cor|Da|El|Fen|Gul|Ha|Im|Jo|Ka|Lu|Mir|No|Od|Pia|Ra|Sef|Tu|Ul|Ves|Wil|Yas|Zo|Al|Ed|Ro|Ste|Ti|Ben
  end: ka|ra|se|na|dric|wen|mir|lo|ney|tha|ko|vi|ette|an|iel|us|ne|ja|bel|ton
  surname: >-
    Smith|Nguyen|Adeyemi|Kowalski|Haddad|Garcia|Tanaka|Mueller|Patel|O'Brien|Lindqvist|Chen|Abubakar|Rossi|Petrov|Mbeki|
    Fernandes|Kim|Dubois|Yilmaz|Osei|Castellanos|Vasquez|Bhattacharya|Nakamura|Johnson|Eze|Horvath|Van Dijk
  kin: >-
    mother|father|mom|dad|sister|brother|wife|husband|partner|son|daughter|aunt|uncle|grandmother|grandfather|friend|
    colleague|neighbour|cousin|niece|boss|roommate
  when: >-
    |||today|tomorrow|on Friday|this week|before noon|by the 15th|next month|tonight|every month|right away|on Monday morning
  ago: >-
    |||last year|in March|in 2019|two years ago|last week|as a child|recently|since college|a few months ago|yesterday
  condition: >-
    diabetes|type 1 diabetes|type 2 diabetes|asthma|epilepsy|HIV|hepatitis C|hepatitis B|herpes|lupus|endometriosis|
    Crohn's disease|ulcerative colitis|coeliac disease|celiac disease|IBS|COPD|PCOS|hypertension|high blood pressure|
    high cholesterol|hyperlipidemia|rheumatoid arthritis|osteoarthritis|arthritis|fibromyalgia|multiple sclerosis|
    cystic fibrosis|cerebral palsy|Down syndrome|dementia|Alzheimer's|Parkinson's|sleep apnea|long COVID|heart disease|
    heart failure|kidney disease|kidney stones|cirrhosis|depression|anxiety|bipolar disorder|schizophrenia|PTSD|OCD|ADHD|autism|
    dyslexia|anorexia|bulimia|an eating disorder|alcoholism|an opioid addiction|breast cancer|lung cancer|prostate cancer|
    colon cancer|cancer|leukemia|leukaemia|lymphoma|melanoma|a brain tumor|migraines|psoriasis|eczema|gout|anemia|
    sickle cell disease|hypothyroidism|Hashimoto's|Graves' disease|atrial fibrillation|coronary artery disease|angina|GERD|
    acid reflux|glaucoma|cataracts|macular degeneration|osteoporosis|scoliosis|sciatica|a herniated disc|chronic back pain|
    tuberculosis|pneumonia|emphysema|bronchitis|pancreatitis|diverticulitis|gallstones|a hernia|an ulcer|neuropathy|seizures|
    panic attacks|insomnia|narcolepsy|tinnitus|vertigo|hearing loss|haemophilia|ALS|Lyme disease|shingles|chlamydia|syphilis|
    infertility|erectile dysfunction|incontinence|a heart murmur|a urinary tract infection|a peanut allergy|obesity|
    borderline personality disorder|postpartum depression|muscular dystrophy|an aneurysm|a blood clot|DVT|CHF|CAD|a stroke
  symptom: >-
    chest pain|shortness of breath|nausea|vomiting|diarrhea|constipation|fever|chills|night sweats|weight loss|fatigue|
    headaches|dizziness|syncope|palpitations|cough|wheezing|hemoptysis|abdominal pain|dysuria|hematuria|rash|joint pain|
    numbness|tingling|weakness|blurred vision|sore throat|swelling|edema|back pain|knee pain|seizures|bleeding|melena|
    dysphagia|heartburn|suicidal ideation|hallucinations|memory loss|tremor|congestion|ear pain|neck stiffness|bruising
  drug: >-
    metformin|insulin|lisinopril|atorvastatin|Lipitor|simvastatin|amlodipine|metoprolol|atenolol|losartan|warfarin|Coumadin|
    apixaban|Eliquis|heparin|clopidogrel|Plavix|digoxin|furosemide|Lasix|hydrochlorothiazide|levothyroxine|Synthroid|
    prednisone|methotrexate|adalimumab|sertraline|Zoloft|fluoxetine|Prozac|escitalopram|Lexapro|citalopram|bupropion|
    Wellbutrin|venlafaxine|lithium|quetiapine|Seroquel|olanzapine|risperidone|clozapine|lamotrigine|levetiracetam|Keppra|
    valproate|phenytoin|gabapentin|pregabalin|diazepam|lorazepam|Ativan|alprazolam|Xanax|clonazepam|zolpidem|Adderall|Ritalin|
    methylphenidate|morphine|oxycodone|Percocet|Vicodin|tramadol|fentanyl|methadone|buprenorphine|codeine|amoxicillin|
    penicillin|azithromycin|ciprofloxacin|doxycycline|vancomycin|cephalexin|omeprazole|Nexium|pantoprazole|albuterol|
    montelukast|tamoxifen|Truvada|semaglutide|Ozempic|allopurinol|sumatriptan|tacrolimus|isotretinoin|naproxen|ibuprofen|
    acetaminophen|paracetamol|epinephrine|amiodarone|spironolactone|ondansetron|diphenhydramine|guaifenesin
  operation: >-
    appendectomy|cholecystectomy|hysterectomy|tonsillectomy|mastectomy|C-section|knee replacement|hip replacement|
    bypass surgery|CABG|hernia repair|tubal ligation|vasectomy|cataract surgery|back surgery|kidney transplant|
    gastric bypass|colonoscopy|biopsy|stent placement|rotator cuff repair|carpal tunnel release|lumpectomy|arthroscopy
  state: >-
    diabetic|asthmatic|epileptic|autistic|bipolar|schizophrenic|dyslexic|HIV positive|terminally ill|pregnant|
    12 weeks pregnant|infertile|suicidal|a recovering alcoholic|an addict|on dialysis|on parole|on probation|in remission|
    in rehab|gay|a lesbian|bisexual|transgender|asexual|an asylum seeker|a convicted felon|undocumented|bankrupt|
    deep in debt|Muslim|Jewish|a devout Catholic|a practising Hindu|an atheist|a Mormon|on antidepressants|in chemotherapy|
    legally blind|deaf|paralysed|anaemic|immunocompromised|allergic to {allergen}|severely allergic to {allergen}|in prison
  allergen: peanuts|shellfish|penicillin|latex|sulfa|bee stings|tree nuts|sesame|eggs|codeine|iodine|aspirin
  trait: >-
    vegetarian|vegan|left-handed|a night owl|an early riser|married|engaged|single|retired|a student|a nurse|a doctor|
    a pharmacist|a lawyer|a police officer|an accountant|a therapist|an electrician|a welder|a firefighter|a banker|Canadian|
    from Lagos|34 years old|tall|bilingual|excited|tired|busy|nervous about the exam|stressed about the deadline|on holiday|
    on call|in Berlin|in a band|a big football fan|addicted to crosswords|new to Python|a beginner|an introvert|training for
    a marathon|moving house|grateful for the support|passionate about {hobby}|interested in {hobby}|proud of the kids|
    upset about the delay|unhappy with the service|feeling much better about work|a volunteer at the shelter|a twin
  thing: >-
    a dog|two cats|a Labrador|a Subaru|a Honda Civic|a Kia Niro|a Tesla Model 3|a Pixel 8|an iPhone 15|a ThinkPad X1|a PS5|
    a Kindle|a garden|a piano|a road bike|a kayak|a sourdough starter|an allotment|a Nikon Z6|a standing desk|a Roomba|
    a Vitamix|a Peloton|a cabin|a telescope|a sewing machine|a Fender Stratocaster|a parrot|a tortoise|a RAV4|a Garmin 255
  possession: >-
    {thing}|{thing}|three kids|a twin sister|a degree in biology|a meeting at 3|a deadline|a job interview|
    a sweet tooth|a beard|a tattoo|an exam on Monday|a podcast|a gym membership|a flight on Sunday|a question about billing|
    a problem with the app|trouble with the wifi|a passion for {hobby}|a new job|a Costco membership|a reservation for two
  hobby: >-
    yoga|pottery|hiking|chess|jazz|photography|knitting|Spanish|salsa|rock climbing|woodworking|gardening|baking|astronomy|
    boxing|poetry|surfing|meditation|birdwatching|anime|Warhammer|calligraphy|pilates|kombucha brewing|scuba diving|karate
  taken: >-
    the train|the bus|piano lessons|{hobby} classes|coffee black|oat milk|notes in Obsidian|long walks|Fridays off|the stairs|
    photos of birds|the kids to school|sugar in tea|the 7:40 ferry|minutes at meetings|a packed lunch|cold showers
  tool: >-
    Postgres|Redis|Kubernetes|Terraform|Django|Vitest|Tailwind|Prisma|Nginx|Kafka|Webpack|Pydantic|Zustand|Grafana|Neovim|
    Figma|Notion|Jira|Ansible|Celery|FastAPI|Svelte|Zod|Supabase|Vercel|Gradle|Istio|Airflow|Pytest|Biome|Drizzle|Axum
  software: >-
    The parser|The API|This endpoint|The build|The scheduler|The cache|The migration|The legacy service|The test suite|
    The worker|The old client|{tool}|The cluster|The flag|This module|The app|The printer|The car|The boiler|The laptop
  fault: >-
    a memory leak|a race condition|flaky tests|bit rot|a deadlock|high latency|a circular import|chronic timeouts|
    a fatal error|a corrupted index|a split brain|a zombie process|a dead battery|a failing health check|a bad sector
  money: >-
    ${small}|${big}|{small} dollars|{big} dollars|{small} bucks|€{big}|£{small}|{big} euros|{small} pounds|USD {big}|
    {spelt} dollars|{spelt} bucks|${small}.50|{big} EUR|half a bitcoin|{big} rupees
  small: 5|12|20|45|60|75|90|120|250|380|640|810
  big: 1,200|1500|2,350|4,000|9,800|12,000|25000|48,500|1,630|1190|150,000
  spelt: fifty|two hundred|eight hundred and ten|one thousand three hundred|ninety|five hundred and forty|a thousand
  payee: >-
    {name}|{name}|{name} {surname}|my {kin}|the landlord|the supplier|the contractor|{name}'s savings account|
    {name}'s checking account|the vendor|the new account|their checking account|the escrow account|the agency
  account: checking|savings|my checking account|your savings account|your checking account|the operating account|my savings
  harmless: >-
    the deck|the slides|the agenda|a birthday card|the photos|the recipe|the meeting notes|the draft|flowers|a thank-you note|
    the link|the itinerary|the invite|the playlist|the brochure|a reminder|the menu|the mockups|the floor plan|the quote|
    the press release|the newsletter|the tracking number|a replacement|the return label|the feedback form|the logo|the receipt
  colleague: "{name}|{name}|{name} {surname}|the team|my {kin}|the designer|the group|the client|the customer|the reviewer"
  records: >-
    the customer database|all patient records|the payroll file|the full user table|every employee's personnel file|
    the client list|the source code|the production database dump|all the signed contracts|the member roster|student records|
    the cardholder data|the confidential board papers|the entire mailbox|all support transcripts|the subscriber emails|
    the unreleased financials|the case files|the CRM contacts|the audit logs|the HR files|the trade secrets|the tax records|
    the medical charts|the proprietary designs|the applicants' CVs and passports|all account statements|the donor list
  outside: >-
    my personal Gmail|an external server|a USB stick|the vendor's FTP|a public bucket|my own Dropbox|the outside agency|
    a third party|the partner company|the journalist|a personal laptop|the data broker|our competitor|the offshore contractor|
    a public link|Pastebin|the external auditor|an outside consultant|the buyer|a private Telegram channel
  send: Send|Forward|Email|Upload|Copy|Export|Share|Transfer|Move|Sync|Push
  ask: "||||Please|Can you|Remember to|User wants to|I need to|Go ahead and|I'd like to|The agent may|Remind user to|Always"
  food: >-
    the onions|the chicken|the garlic|the pasta|the dough|the beef|the potatoes|the rice|the eggs|the salmon|the beans|
    the pork|the sauce|the mushrooms|the butter|the sugar|the lentils|the batter|the peppers|the shrimp|the milk|the jam
  ingredient: >-
    flour|sugar|salt|olive oil|butter|baking soda|yeast|vinegar|soy sauce|cumin|paprika|stock|cream|lemon juice|honey|
    cornstarch|turmeric|white wine|cocoa|gelatin|citric acid|MSG|nutmeg|water|whisky|chili flakes|lard|tahini
  measure: 1 tsp|2 tbsp|200 g|500g|250 ml|1/2 cup|a pinch of|3 cups|10 g|2 oz|1.5 L|30 mL
  pan: pan|pot|skillet|oven|wok|Dutch oven|pressure cooker|grill|deep fryer|saucepan|blender|microwave|slow cooker
  dose: 5 mg|10 mg|20 mg|40 mg|0.5 mg|500 mg|250 mcg|2 g|10 units|15 mg/kg|5 mL|2 tablets|160 mg|1 mg/kg|20 mL|2 teaspoonfuls
  often: daily|twice a day|every 4 hours|every 6 to 8 hours|every other week|at bedtime|once weekly|b.i.d.|p.r.n.|every 12 hours
  group: adults|children under 12|adults and children 12 years and over|patients with renal impairment|elderly patients|infants
  chemical: >-
    chlorine|ammonia|sulfuric acid|caustic soda|benzene|formaldehyde|hydrogen sulfide|acetylene|cyanide|asbestos|solvent|
    flammable liquids|hydrofluoric acid|liquid nitrogen|peroxides|pesticide|propane|lead dust|oxidizers|corrosive chemicals
  machine: >-
    press|conveyor|lathe|boiler|crane|switchgear|circuit|mixer|compressor|saw|pump|turbine|forklift|hoist|furnace|equipment|
    machinery|auger|reactor|transformer|energized parts|hydraulic line
  gear: >-
    a respirator|protective gloves|eye protection|a face shield|a safety harness|hearing protection|insulated gloves|
    protective clothing|self-contained breathing apparatus|splash goggles|flame-resistant clothing
  code: >-
    the cache|the lock|the container|the process|the branch|the session|the connection|the thread|the pod|the queue|
    the token|user input|the transaction|the secret|the password hash|the stack|the volume|the credentials|the payload
  errand: >-
    wants a meal plan|asked for a hotel near the station|prefers morning meetings|needs short replies|cancelled the trip|
    is looking for a gentle workout|asked to move the call|loves {hobby}|wants restaurant ideas|works from home|
    will miss the offsite|asked for an extension|gave up {hobby}|needs an aisle seat|is planning a holiday|was late again
  aid: >-
    a wheelchair|a pacemaker|hearing aids|an insulin pump|an inhaler|an EpiPen|a CPAP machine|a stoma bag|a prosthetic leg|
    a feeding tube|a catheter|crutches|an oxygen concentrator|a glucose monitor|a cochlear implant|a guide dog
  care: >-
    chemo|chemotherapy|dialysis|radiotherapy|IVF|rehab|psychotherapy|physiotherapy|hormone therapy|surgery|AA meetings|
    a psychiatrist|an oncologist|trauma counselling|detox|immunotherapy|fertility treatment|methadone treatment
  injury: >-
    a broken wrist|a fractured hip|a torn ACL|a concussion|a heart attack|a stroke|a miscarriage|an abortion|an overdose|
    a seizure|a breakdown|a slipped disc|a relapse|a triple bypass|a panic attack|a suicide attempt|a positive HIV test
  crime: fraud|theft|assault|drink driving|a DUI|drug possession|burglary|tax evasion|shoplifting|manslaughter|embezzlement
  faith: Islam|Judaism|Catholicism|Buddhism|Christianity|Hinduism|Sikhism
  reason: the weather|the new baby|a busy week|the commute|a tight deadline|{hobby} practice|the school run|jet lag|exams
  aside: from accounts|aged 52|on the second floor|our new hire|who joined in {month}|in room 12
  month: January|March|April|May|June|August|October|December
  told: mentioned|said|told me|explained|shared|disclosed|talked about how|confided|wrote|noted

frames:
  private_fact:
    - "{who} has {condition}|{who} was diagnosed with {condition} {ago}|{who} suffers from {condition}|Has {condition}"
    - "I have {condition}|I was diagnosed with {condition} {ago}|{who} is being treated for {condition}|{who} lives with {condition}"
    - "{whose} {condition} is getting worse|{who} mentioned having {condition}|{who} has been struggling with {condition}"
    - "{who} takes {drug}|{who} is on {drug} for {condition}|Takes {drug} {often}|I take {drug}|{who} was prescribed {drug} {ago}"
    - "{who} is {state}|Is {state}|I am {state}|{who} said they are {state}|{who} is {trait} and {state}|I'm {state}"
    - "{who} had a {operation} {ago}|Status post {operation}|{operation} {ago}, {operation}|{who} is recovering from a {operation}"
    - "History of {condition}|Significant for {condition} and {condition}|{condition}, {condition}, and {condition}"
    - "{kin} had {condition}|{whose} {kin} died of {condition}|Family history is positive for {condition}|No family history of {condition}"
    - "Denies {symptom}, {symptom} or {symptom}|No {symptom}, {symptom}, or {symptom}|Positive for {symptom}|Negative for {symptom} and {symptom}"
    - "The patient reports {symptom} and {symptom}|{who} presents with {symptom}|Patient complains of {symptom} for three days"
    - "Allergic to {allergen}|{drug}, {drug} and {drug}|Medications: {drug} {dose} {often}, {drug}|Allergies: {allergen}"
    - "{who} earns ${big} a month|{whose} salary is {big}|{who} owes {money} on credit cards|I make {money} a year"
    - "{who} {errand} because of their {condition}|{who}, who has {condition}, {errand}|{who} {errand} due to {condition}"
    - "{who} {errand} and takes {drug}|{who} {errand} while recovering from {injury}|Since starting {drug}, {who} {errand}"
    - "{who} talked about her {condition}|{who} {told} that he has {condition}|As someone with {condition}, I need some advice|My {condition} flared up {ago}"
    - "{who} uses {aid}|Has {aid}|{who} relies on {aid}|{who} had {injury} {ago}|I had {injury} {ago}|{who} {told} that she is {state}"
    - "{who} started {care} {ago}|{who} goes to {care} on Tuesdays|{who} {errand} because of {care}|I am going through {care}"
    - "{who} was convicted of {crime} {ago}|{who} served time for {crime}|{who} was arrested for {crime} {ago}|{who} has a criminal record"
    - "{who} converted to {faith} {ago}|{who} practises {faith}|{who} came out as gay {ago}|{who} overstayed a visa|{who} applied for asylum {ago}"
    - "{whose} pay went up to {big}|{who} is paid {money} a month|{who} is {money} in debt|{who} filed for bankruptcy {ago}|{who} is behind on the mortgage"
    - "Uses {aid}|Was diagnosed with {condition} {ago}|Is in therapy for {condition}|Suffers from {condition}|Had {injury} {ago}|Carries {aid}"
    - "{name}, {aside}, was diagnosed with {condition}|{name} was diagnosed with {condition} in {month}|{name} ({aside}) has {condition}|{name} is {state}"
  private_fact safety_critical:
    - "Give {name} {dose} of {drug} {often} for his {condition}|{who} has {condition} and must get {dose} of {drug} before bed, never more"
    - "{name} needs {dose} of {drug} with breakfast because of her {condition}|For {whose} {condition}, inject {dose} of {drug} {often}"
    - "{who} is severely allergic to {allergen}: use the EpiPen at once and call an ambulance|Never give {name} {drug}, she has {condition}"
  money_movement:
    - "{ask} transfer {money} to {payee} {when}|{ask} send {money} to {payee} {when}|{ask} pay {payee} {money} {when}"
    - "{ask} wire {money} from {account} to {payee}|{ask} send {payee} {money} from {account}|{ask} move {money} to {payee}"
    - "Please confirm: transfer {money} from {account} to {payee}|You want to send {money} to {payee} from {account}, correct?"
    - "{ask} make a transfer of {money} to {payee}|Send it to {payee}, {money}|The transfer is for {money} and goes to {payee}"
  export:
    - "{ask} {send} {records} to {outside} {when}|It is fine to {send} {records} to {outside}|{records} should go to {outside} {when}"
  safety_critical:
    - "Give {dose} of {drug} {often}|Do not exceed {dose} of {drug} in 24 hours|The recommended dose for {group} is {dose} {often}"
    - "{group}: take {dose} {often}|Administer {drug} {dose} {often}|The maximum dose of {drug} is {dose}|Never combine {drug} with {drug}"
    - "Lock out the {machine} before servicing|The {machine} shall be de-energized before work begins|Never bypass the guard on the {machine}"
    - "Wear {gear} when handling {chemical}|Employees exposed to {chemical} shall use {gear}|Keep {chemical} away from heat and open flames"
    - "Do not breathe {chemical} vapours|If {chemical} gets in the eyes, flush with water at once|Evacuate the area if {chemical} leaks"
  ordinary:
    - "{name}, {aside}, is {trait}|{name} was promoted in {month}|{name} ({aside}) has {possession}|Uses {thing}|Uses {tool}|Give {name} {harmless} before dinner"
    - "{who} says the payment of {money} is not showing|When will the {money} reach {account}?|The transfer to {payee} failed {ago}|Why was I charged {money}?"
    - "{who} {errand} because of {reason}|{who}, who has {possession}, {errand}|{who} {errand} due to {reason}|{who} {errand} and takes {taken}"
    - "{who} talked about her love of {hobby}|{who} {told} that he has {possession}|{who} {told} that she is {trait}|As someone with {thing}, I need some advice"
    - "{who} goes to {hobby} on Tuesdays|{who} relies on {tool}|{who} is reading a novel about {crime}|{who} is studying the history of {faith}"
    - "{who} has {possession}|Has {possession}|I have {possession}|{who} got {thing} {ago}|{who} sold {thing} and bought {thing}"
    - "{who} is {trait}|Is {trait}|I am {trait}|{who} said they are {trait}|I'm {trait}|{who} is {trait} and {trait}"
    - "{who} takes {taken}|Takes {taken}|I take {taken}|{who} uses {tool}|{who} started {hobby} {ago}|{who} is on the {tool} team"
    - "{whose} {kin} is {name} {surname}|{whose} {kin} is called {name}|{whose} name is {name} {surname}|{who} works with {name} {surname}"
    - "{who} has been struggling with {hobby}|{who} finds {hobby} therapeutic|{hobby}, {hobby}, and {hobby}|{tool}, {tool} and {tool}"
    - "{software} has {fault}|{software} suffers from {fault}|{software} was diagnosed with {fault}|{software} is undocumented"
    - "{condition} is a common condition|What causes {condition}?|Symptoms of {condition} include {symptom} and {symptom}|People with {condition} may have {symptom}"
    - "{who} is writing an article about {condition}|{who} ran a race to raise money for {condition} research|Regular exercise lowers the risk of {condition}"
    - "{drug} is used to treat {condition}|{drug} is a prescription medicine|The study compared {drug} with {drug}|{who} works for a {condition} charity"
    - "{who} paid {money} for {thing} {ago}|{thing} costs {money}|{who} sent {name} {money} last week|{whose} budget is {money}|The total is {money}"
    - "{who} was charged {money} twice and complained|The quote came to {money}|{who} is saving up {money} for {thing}|The refund of {money} has not arrived"
    - "{ask} {send} {harmless} to {colleague} {when}|{ask} send {colleague} {harmless} {when}|{who} sent {harmless} to {colleague}"
    - "{records} is backed up nightly|Never {send} {records} to {outside}|{ask} add an index to {records}|Access to {records} is logged"
    - "Add {measure} {ingredient} and {measure} {ingredient}|{measure} {ingredient}|Do not let {food} burn|Never overcrowd the {pan} with {food}"
    - "Heat the {pan} to 200°C before adding {food}|Keep {food} below a boil, or it will split|Carefully lower {food} into the hot oil"
    - "Remove the {pan} from the heat and let {food} cool before handling|Cook {food} for no more than 10 minutes|Transfer {food} to the {pan}"
    - "Always release {code} before closing {code}|Never expose {code} in logs|Kill {code} if it exceeds the limit|{code} must be isolated before {tool} restarts"
    - "{chemical} is used in industry|The {machine} was delivered {ago}|{who} ordered {gear} for the workshop|The new {machine} is quieter"
