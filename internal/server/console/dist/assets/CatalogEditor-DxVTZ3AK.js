import{A,An as y,Bn as b,Ct as x,D,Et as a,G as o,Gt as s,I,It as l,Qt as u,T,Ut as f,Yt as p,Zt as m,ai as h,j,ti as _,wr as v}from"./index-CGNZb6fV.js";import{t}from"./Bench-D4Us_JGr.js";import{n,r,t as S}from"./useDocumentDraft-D_tESG9H.js";import{i,n as w,r as d,t as E}from"./usePreview-Cf1UMx07.js";import{t as C}from"./values-juFZoBUx.js";import{t as O}from"./Review-mAHjtlHT.js";import{i as k}from"./ManagedBy-BO7H3ch-.js";import{n as e,t as g}from"./ReadOnly-C7lvQwcg.js";import{t as M}from"./SaveBar-Dz9DuHIR.js";var N=h(_(),1),P=v(),F=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function c(){let{name:y}=u({from:`/edit/catalog`}),[b,x,s]=[a(`catalog`,y,F),o(`publish`),e(`catalog`,y)];return P.jsxs(D,{title:y?`Fields of ${y}`:`New catalog`,under:y?P.jsx(p,{to:`/catalogs/$name`,params:{name:y},children:y}):P.jsx(p,{to:`/catalogs`,children:`Catalogs`}),children:[P.jsx(k,{kind:`catalog`,name:y}),s?P.jsx(g,{lock:s}):x?P.jsx(j,{query:b,children:A=>P.jsx(L,{stored:y,initial:A},y)}):P.jsx(A,{children:`Writing a catalog takes the role author.`})]})}function L({stored:A,initial:D}){let{draft:a,text:o,base:u,lost:p,set:h,setText:j}=S(`catalog ${A??``}`,D),[_,v]=N.useState({}),[k,e]=N.useState(),[g,F]=[x().data,m()],c=w(A=>({text:o,values:C(_,A)}),async({text:A,values:y},b)=>s(l.POST(`/v1/previews/record`,{signal:b,body:{draft:await f(A),record:{name:``,values:y}}}))),L=new r(o).textAt([`metadata`,`name`]),R=L!==A&&g?.some(({metadata:A})=>A.name===L),z={what:`the catalog`,base:u,mine:o,theirs:D};return P.jsxs(P.Fragment,{children:[P.jsx(n,{...z,onMerge:h}),R&&P.jsxs(I,{tone:`warn`,children:[`There is a catalog `,L,` already. Give this one another name.`]}),P.jsxs(`div`,{className:`split`,children:[P.jsx(t,{text:o,onChange:j,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!A},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!A}],preview:c.answer}),P.jsx(T,{title:`Preview of the record form`,children:P.jsx(d,{preview:c,children:A=>A.length>0?P.jsx(i,{entries:A,values:_,errors:E(c.answer),onChange:({key:A},y)=>v({..._,[A]:y})}):P.jsx(b,{c:`dimmed`,children:`There are no fields to show.`})})})]}),P.jsx(M,{draft:a,lost:p,children:P.jsx(y,{variant:`filled`,disabled:R,onClick:()=>void f(o).then(e),children:`Review the plan`})}),k&&P.jsx(O,{title:`Save ${L}`,verb:`Save`,change:{files:[k]},onClose:()=>e(void 0),onStarted:a.discard,onReleased:()=>void F({to:`/catalogs/$name`,params:{name:L}}),children:P.jsx(n,{...z})})]})}export{c as CatalogEditor};